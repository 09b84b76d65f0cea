/*
 * sequence_lookup.h
 *		Finding the sequence that a call of nextval() or setval() names.
 */
#ifndef IDEMKEY_MODEL_SEQUENCE_LOOKUP_H
#define IDEMKEY_MODEL_SEQUENCE_LOOKUP_H

#include "lint/model/model.h"

extern List *dotted_name(Node *argument);
extern Column *ensure_column(Model *model, const List *table_name,
							 const char *name);
extern Object *sequence_named_by(Model *model, Node *argument);

#endif /* IDEMKEY_MODEL_SEQUENCE_LOOKUP_H */
