/*
 * audit.h
 *		Recording in idemkey.audit who resolved an effect or released a key.
 */
#ifndef IDEMKEY_AUDIT_H
#define IDEMKEY_AUDIT_H

#include "ledger/record.h"

extern void audit_record(const char *action, const Record *record, int attempt,
						 const char *outcome, text *note);
extern text *audit_note_argument(FunctionCallInfo fcinfo, int argno);

#endif /* IDEMKEY_AUDIT_H */
