/*
 * plan.h
 *		The tables that a query's plan reads whole.
 */
#ifndef IDEMKEY_TRIAL_PLAN_H
#define IDEMKEY_TRIAL_PLAN_H

#include "nodes/execnodes.h"

extern List *plan_full_scans(PlanState *plan);

#endif /* IDEMKEY_TRIAL_PLAN_H */
