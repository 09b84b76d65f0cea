/*
 * audit.h
 *		Keeping who settled an effect, when and why.
 */
#ifndef IDEMKEY_AUDIT_H
#define IDEMKEY_AUDIT_H

#include "ledger/record.h"

extern void audit_resolution(const Record *record, int attempt,
							 const char *outcome, text *note);

#endif /* IDEMKEY_AUDIT_H */
