/*
 * cache.h
 *		The directory that scratch clusters are kept in.
 */
#ifndef IDEMKEY_CLI_CACHE_H
#define IDEMKEY_CLI_CACHE_H

/*
 * Return the cache directory, creating it if needed.  Only we can write to it.
 */
extern const char *cache_directory(void);

/*
 * The mode for our directories, which the server's user must be able to enter
 */
extern mode_t cache_directory_mode(void);

/* The umask that we had before cache_directory() set its own */
extern mode_t callers_umask;

#endif /* IDEMKEY_CLI_CACHE_H */
