/*
 * file.h
 *		Paths, and reading a file as text.
 */
#ifndef IDEMKEY_CLI_FILE_H
#define IDEMKEY_CLI_FILE_H

#include "lib/stringinfo.h"

#define MEGABYTE (1024 * 1024)

/* Appends the stream's bytes until it ends or out has more than limit. */
extern void read_stream(FILE *stream, StringInfo out, int limit);

/*
 * The UTF-8 text of a file, or of standard input if path is NULL, less any byte
 * order mark.  Messages call it name.
 */
extern char *read_text(const char *path, const char *name);

/* With no "." or ".." in it, and with its symbolic links kept where possible */
extern char *path_absolute(const char *path);

extern char *path_join(const char *folder, const char *name);
extern char *path_folder(const char *absolute);
extern const char *path_name(const char *path);
extern bool paths_equal(const char *a, const char *b);

/* The rest of path if it is below folder, and otherwise all of it */
extern const char *path_below(const char *folder, const char *path);

/* Without any leading "./" */
extern const char *path_undotted(const char *path);

/* An absolute path as a message should give it */
extern const char *path_shown(const char *absolute);

#endif /* IDEMKEY_CLI_FILE_H */
