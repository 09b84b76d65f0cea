/*
 * deploys.h
 *		Deciding which files are already deployed, and which are deployed
 *		together.
 */
#ifndef IDEMKEY_HISTORY_DEPLOYS_H
#define IDEMKEY_HISTORY_DEPLOYS_H

#include "cli/history/history.h"

/* What is known of the schema, beyond the histories' own files */
typedef struct Past
{
	const char *since;		 /* the deployed revision, or NULL */
	const char *start_after; /* the last version to take as deployed, or NULL */
	MigrationFile *schema;	 /* a dump, or NULL */
	bool in_database;	 /* --db was given, so earlier files are not needed */
	const char *seed;	 /* the path of sample data, or NULL */
	const char *queries; /* the path of the application's statements, or NULL */
} Past;

/*
 * Return an Array of series.  Each is an Array of MigrationFiles, with their
 * text, in the order in which to apply them.  A down file follows its up file.
 * Series do not share a schema.
 */
extern Array arrange_deploys(const Array *histories, const Past *past);

extern int series_count_reported(const Array *series);

#endif /* IDEMKEY_HISTORY_DEPLOYS_H */
