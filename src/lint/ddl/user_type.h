/*
 * user_type.h
 *		Enums, domains and other types that users make.
 */
#ifndef IDEMKEY_DDL_USER_TYPE_H
#define IDEMKEY_DDL_USER_TYPE_H

#include "lint/model/lookup.h"

extern void apply_create_type(Model *model, Node *statement,
							  QualifiedName name);
extern bool enum_has(const UserType *type, const char *label);
extern void apply_alter_enum(Model *model, AlterEnumStmt *statement);
extern void apply_create_domain(Model *model, CreateDomainStmt *statement);
extern void apply_alter_domain(Model *model, AlterDomainStmt *statement);

#endif /* IDEMKEY_DDL_USER_TYPE_H */
