/*
 * tenants.h
 *		Refusing a key with no scope where the database can tell that there are
 *		tenants.
 */
#ifndef IDEMKEY_ONCE_TENANTS_H
#define IDEMKEY_ONCE_TENANTS_H

#include "once/call.h"

extern void tenants_check_row_security(const Call *call);
extern const char *tenants_schemas(const Call *call);
extern void tenants_check_schemas(const Record *record, const Call *call);
extern void tenants_begin_claim(const Record *claim);
extern void tenants_check_claim(Oid table);

#endif /* IDEMKEY_ONCE_TENANTS_H */
