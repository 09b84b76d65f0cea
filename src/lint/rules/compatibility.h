/*
 * compatibility.h
 *		The parts of the compatibility check.
 */
#ifndef IDEMKEY_COMPATIBILITY_H
#define IDEMKEY_COMPATIBILITY_H

#include "lint/rules/departure.h"

/* removal.c */
extern void report_removals(Review *review, const Departures *departures);

/* dependent.c */
extern bool trigger_may_fill(Model *model, const Column *column);
extern void report_broken_dependents(Review *review,
									 const Departures *departures);

#endif /* IDEMKEY_COMPATIBILITY_H */
