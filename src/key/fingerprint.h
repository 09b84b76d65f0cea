/*
 * fingerprint.h
 *		The digest that the ledger stores in place of a request.
 */
#ifndef IDEMKEY_FINGERPRINT_H
#define IDEMKEY_FINGERPRINT_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/*
 * What was fingerprinted.  Equal JSON of different kinds does not match.  The
 * values go into the digest, so they can never change.
 */
typedef enum FingerprintKind
{
	FINGERPRINT_REQUEST = 'r',	 /* a request or an identity */
	FINGERPRINT_STATEMENT = 's', /* a statement, its tables and arguments */
} FingerprintKind;

extern bytea *fingerprint_make(FingerprintKind kind, Jsonb *request,
							   bool tag_members);
extern bool fingerprint_matches(const bytea *a, const bytea *b);
extern bool fingerprint_matches_text(const bytea *saved, FingerprintKind kind,
									 Jsonb *request);
extern bytea *fingerprint_without_tags(const bytea *fingerprint);
extern List *fingerprint_new_members(const bytea *saved, Jsonb *request);

#endif /* IDEMKEY_FINGERPRINT_H */
