/*
 * file.h
 *		Paths, and reading a file as text.
 */
#ifndef IDEMKEY_CLI_FILE_H
#define IDEMKEY_CLI_FILE_H

#include "lib/stringinfo.h"

#define MEGABYTE (1024 * 1024)

/* Read a stream into "out" until it ends or "out" exceeds "limit" bytes. */
extern void read_stream(FILE *stream, StringInfo out, int limit);

/*
 * Read a UTF-8 file, or standard input if path is NULL, and remove any byte
 * order mark.  "name" is used in error messages.
 */
extern char *read_text(const char *path, const char *name);

/* Skip any byte order mark. */
extern char *without_mark(char *text);

/* Read a folder's file as text, or return NULL if it cannot be opened. */
extern char *text_in(const char *folder, const char *name);

/*
 * Make a path absolute, without "." or "..".  Symbolic links are kept if
 * possible.
 */
extern char *path_absolute(const char *path);

extern char *path_join(const char *folder, const char *name);
extern char *path_folder(const char *absolute);
extern const char *path_name(const char *path);
extern bool paths_equal(const char *a, const char *b);

/* Return a path relative to a folder, or unchanged if it is not below it. */
extern const char *path_below(const char *folder, const char *path);

/* Return the nearest folder at or above this that has the name, or NULL. */
extern const char *folder_with(const char *folder, const char *name);

/*
 * Return a path from the top of its git repository, as code hosts want it.
 * Outside any, it is from the working directory if possible.
 */
extern const char *path_in_repository(const char *path);

/*
 * Shorten an absolute path for a message, if it is below the working directory.
 */
extern const char *path_shown(const char *absolute);

#endif /* IDEMKEY_CLI_FILE_H */
