/*
 * compatibility.h
 *		The parts of the compatibility detector.
 */
#ifndef IDEMKEY_COMPATIBILITY_COMPATIBILITY_H
#define IDEMKEY_COMPATIBILITY_COMPATIBILITY_H

#include "lint/query/removed_names.h"

/* removed_objects.c */
extern void report_removals(Deploy *deploy, const RemovedNames *removed_names);

/* broken_dependent.c */
extern bool trigger_may_fill(Model *model, const Column *column);
extern void report_broken_dependents(Deploy *deploy,
									 const RemovedNames *removed_names);

#endif /* IDEMKEY_COMPATIBILITY_COMPATIBILITY_H */
