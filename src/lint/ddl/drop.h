/*
 * drop.h
 *		Dropping objects, and the objects that depend on them.
 */
#ifndef IDEMKEY_DDL_DROP_H
#define IDEMKEY_DDL_DROP_H

#include "lint/model/model.h"

extern void doubt_existence(Model *model, Object *object);
extern void drop_quietly(Model *model, Object *object);
extern void drop_object(Model *model, Object *object, void *node,
						DropBehavior behavior, bool missing_ok);
extern Object *ensure_named(Model *model, ObjectType kind, Node *name,
							bool missing_ok);
extern void apply_drop(Model *model, DropStmt *statement);

#endif /* IDEMKEY_DDL_DROP_H */
