/*
 * faults.h
 *		Finding the files that their runner will skip, refuse or run again.
 */
#ifndef IDEMKEY_CLI_FAULTS_H
#define IDEMKEY_CLI_FAULTS_H

#include "cli/history/standings.h"

/* Add to the files' "faults".  Call standings_find() first. */
extern void faults_find(const History *history, const Past *past);

#endif /* IDEMKEY_CLI_FAULTS_H */
