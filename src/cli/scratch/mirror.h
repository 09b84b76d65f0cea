/*
 * mirror.h
 *		Making one directory equal to another, by copying only what differs.
 */
#ifndef IDEMKEY_CLI_MIRROR_H
#define IDEMKEY_CLI_MIRROR_H

/*
 * Make "target" equal to "source".  Each call needs a new generation, counted
 * from 0.  In generation 0 the target must be empty, and the source is not
 * changed.  Call this only in a child process, since it exits on an error.
 */
extern void mirror_directory(const char *source, const char *target,
							 int generation);

#endif /* IDEMKEY_CLI_MIRROR_H */
