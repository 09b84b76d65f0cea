/*
 * series.h
 *		Rehearsing each series of a project, from an empty database.
 */
#ifndef IDEMKEY_CLI_SERIES_H
#define IDEMKEY_CLI_SERIES_H

#include "cli/project.h"

/* Return the trials' Outcomes, and set "observed" in each file that had any. */
extern Array rehearse_projects(const Array *projects, Command command);

#endif /* IDEMKEY_CLI_SERIES_H */
