/*
 * folder.h
 *		Listing the SQL files below a folder.
 */
#ifndef IDEMKEY_CLI_FOLDER_H
#define IDEMKEY_CLI_FOLDER_H

#include "cli/base/array.h"

typedef enum Reach
{
	REACH_HISTORY, /* its own files, and those of folders named as versions */
	REACH_ALL
} Reach;

/* Their paths relative to the folder, sorted */
extern Array folder_list(const char *folder, Reach reach);

extern bool has_extension(const char *path, const char *extension);

#endif /* IDEMKEY_CLI_FOLDER_H */
