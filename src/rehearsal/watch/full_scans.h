/*
 * full_scans.h
 *		Finding the tables that a query's plan reads in full.
 */
#ifndef IDEMKEY_REHEARSAL_FULL_SCANS_H
#define IDEMKEY_REHEARSAL_FULL_SCANS_H

#include "nodes/execnodes.h"

extern List *full_scans_of(PlanState *plan);

#endif /* IDEMKEY_REHEARSAL_FULL_SCANS_H */
