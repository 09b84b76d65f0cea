/*
 * step_phase.h
 *		The phase that a statement belongs to: expand, migrate or contract.
 */
#ifndef IDEMKEY_MODEL_STEP_PHASE_H
#define IDEMKEY_MODEL_STEP_PHASE_H

#include "lint/model/step.h"

/* NULL for PHASE_NONE */
extern const char *const phase_names[PHASE_CONTRACT + 1];

extern Phase change_phase(const Model *model, const Change *change);
extern Phase step_phase(const Model *model, const Step *step);

#endif /* IDEMKEY_MODEL_STEP_PHASE_H */
