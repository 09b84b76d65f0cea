/*
 * routine_lookup.h
 *		Finding a function or procedure in the model, and parsing its body.
 */
#ifndef IDEMKEY_MODEL_ROUTINE_LOOKUP_H
#define IDEMKEY_MODEL_ROUTINE_LOOKUP_H

#include "lint/model/model.h"

extern const char *routine_signature(Model *model, const List *types);
extern const char *signature_of(Model *model, const List *type_names);
extern Routine *with_signature(Routine *routine, const char *signature);
extern Routine *routine_named(Model *model, const ObjectWithArgs *name,
							  ObjectType kind, bool missing_ok);
extern Routine *routine_called(Model *model, const List *name, int narguments);
extern List *routine_trees(Model *model, Routine *routine);

#endif /* IDEMKEY_MODEL_ROUTINE_LOOKUP_H */
