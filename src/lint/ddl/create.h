/*
 * create.h
 *		Logic common to every CREATE: IF NOT EXISTS, and names already in use.
 */
#ifndef IDEMKEY_DDL_CREATE_H
#define IDEMKEY_DDL_CREATE_H

#include "lint/model/model.h"

extern bool creation_skipped(Model *model, const Object *existing,
							 bool if_not_exists);
extern void *note_creation(Model *model, ObjectType kind, Object *owner,
						   const char *name, void *node, bool if_clause);

#endif /* IDEMKEY_DDL_CREATE_H */
