/*
 * series.h
 *		Rehearsing each series of a project, from an empty database.
 */
#ifndef IDEMKEY_CLI_SERIES_H
#define IDEMKEY_CLI_SERIES_H

#include "cli/project.h"

/* Append the trials' Outcomes, and set "observed" in each file that had any. */
extern void rehearse_project(const Project *project, Command command,
							 Array *outcomes);

#endif /* IDEMKEY_CLI_SERIES_H */
