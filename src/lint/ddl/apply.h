/*
 * apply.h
 *		Applying one statement to the model, by handing it to the code for its
 *kind.
 */
#ifndef IDEMKEY_DDL_APPLY_H
#define IDEMKEY_DDL_APPLY_H

#include "lint/model/step.h"

extern Step *step_apply(Model *model, const SourceStatement *source);

#endif /* IDEMKEY_DDL_APPLY_H */
