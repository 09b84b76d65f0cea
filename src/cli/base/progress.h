/*
 * progress.h
 *		A line on the terminal that says what is being done.
 */
#ifndef IDEMKEY_CLI_PROGRESS_H
#define IDEMKEY_CLI_PROGRESS_H

extern void progress_show(int number, int count, const char *doing,
						  const char *file);

/* Erase the progress line.  Call this before printing anything else. */
extern void progress_clear(void);

#endif /* IDEMKEY_CLI_PROGRESS_H */
