/*
 * series.h
 *		Rehearsing each series of a project, from an empty database.
 */
#ifndef IDEMKEY_CLI_SERIES_H
#define IDEMKEY_CLI_SERIES_H

#include "libpq-fe.h"

#include "cli/history/standings.h"
#include "cli/options.h"

/* Rehearse each of a project's series, and give each file its Observations. */
extern void rehearse_series(const Array *all_series, const Flags *options,
							Command command);

/*
 * Set up a stage that has only a dump of the schema, or nothing if that is
 * NULL.  Pass stage_open()'s connection, which is closed.
 */
extern void stage_with_schema(PGconn *connection, const Flags *options,
							  const Past *past);

#endif /* IDEMKEY_CLI_SERIES_H */
