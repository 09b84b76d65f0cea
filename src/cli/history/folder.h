/*
 * folder.h
 *		Listing the SQL files below a folder, and the migrations in code.
 */
#ifndef IDEMKEY_CLI_FOLDER_H
#define IDEMKEY_CLI_FOLDER_H

#include "cli/base/array.h"

typedef enum Reach
{
	REACH_HISTORY, /* only subfolders whose names start with a digit */
	REACH_ALL,
	REACH_ANY_FILE, /* all subfolders, and files of every kind */
	REACH_OWN_FILES /* no subfolder, but files of every kind */
} Reach;

/* List the files' paths relative to the folder, sorted. */
extern Array folder_list(const char *folder, Reach reach);

extern bool has_extension(const char *path, const char *extension);

#endif /* IDEMKEY_CLI_FOLDER_H */
