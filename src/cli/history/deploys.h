/*
 * deploys.h
 *		Deciding which files are the past, and which go out together.
 */
#ifndef IDEMKEY_HISTORY_DEPLOYS_H
#define IDEMKEY_HISTORY_DEPLOYS_H

#include "cli/history/history.h"

/* What is known of the schema, beyond the histories' own files */
typedef struct Past
{
	const char *since;	/* the deployed revision, or NULL */
	const char *schema; /* the path of a dump, or NULL */
	bool in_database;	/* so no earlier file needs to be read */
	const char *seed;	/* the path of sample data, or NULL */
} Past;

/*
 * Returns plans: Arrays of MigrationFiles, with their text, in the order that
 * they are to be read.  Plans share no schema.  A down file follows its up
 * file.
 */
extern Array arrange_deploys(const Array *histories, const Past *past);

/* One that is in no history.  "-" is standard input, and gets that name. */
extern MigrationFile *read_single_file(const char *path,
									   const char *name_of_input);

extern int series_count_reported(const Array *series);

#endif /* IDEMKEY_HISTORY_DEPLOYS_H */
