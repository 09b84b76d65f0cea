/*
 * series.h
 *		Rehearsing each series of a project, from an empty database.
 */
#ifndef IDEMKEY_CLI_SERIES_H
#define IDEMKEY_CLI_SERIES_H

#include "libpq-fe.h"

#include "cli/history/history.h"
#include "cli/project.h"

/* Return the trials' Outcomes, and set "observed" in each file that had any. */
extern Array rehearse_projects(const Array *projects, Command command);

/*
 * Set up a stage that has only a dump of the schema, or nothing if that is
 * NULL.  Pass scratch_start()'s connection, which is closed.
 */
extern void stage_with_schema(PGconn *connection, const Flags *options,
							  MigrationFile *schema);

#endif /* IDEMKEY_CLI_SERIES_H */
