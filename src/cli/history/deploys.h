/*
 * deploys.h
 *		Grouping files into deploys, and deploys into series.
 */
#ifndef IDEMKEY_HISTORY_DEPLOYS_H
#define IDEMKEY_HISTORY_DEPLOYS_H

#include "cli/history/standings.h"

/*
 * Return an Array of series.  Each is an Array of MigrationFiles, with their
 * text, in the order in which to apply them.  A down file follows its up file.
 * Series do not share a schema.
 */
extern Array arrange_deploys(const Array *histories, const Past *past);

extern int series_count_reported(const Array *series);

#endif /* IDEMKEY_HISTORY_DEPLOYS_H */
