/*
 * cache.h
 *		The directory that scratch clusters are kept in.
 */
#ifndef IDEMKEY_CLI_CACHE_H
#define IDEMKEY_CLI_CACHE_H

/* Creates it if need be.  No other user can write to it. */
extern const char *cache_directory(void);

/* For directories of ours that the server's user must pass through */
extern mode_t cache_directory_mode(void);

#endif /* IDEMKEY_CLI_CACHE_H */
