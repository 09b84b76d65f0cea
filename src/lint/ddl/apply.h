/*
 * apply.h
 *		Applying one statement to the model, by dispatching on its node type.
 */
#ifndef IDEMKEY_DDL_APPLY_H
#define IDEMKEY_DDL_APPLY_H

#include "lint/model/step.h"

extern Step *step_apply(Model *model, const SourceStatement *source);

#endif /* IDEMKEY_DDL_APPLY_H */
