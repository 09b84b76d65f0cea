/*
 * trust.h
 *		Deciding whether a caller may see, and rely on, another role's record.
 */
#ifndef IDEMKEY_ONCE_TRUST_H
#define IDEMKEY_ONCE_TRUST_H

#include "nodes/parsenodes.h"

#include "once/call.h"

extern void trust_set_writer(Record *record);
extern bool trust_allows(const Record *record, const Call *call);
extern void trust_check_reader(const Record *record);
extern void trust_check_writer(const Record *record, const Call *call);
extern bool role_has_any_privilege(Oid role, Oid table, AclMode privileges);

#endif /* IDEMKEY_ONCE_TRUST_H */
