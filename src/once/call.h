/*
 * call.h
 *		The arguments and result rows that keyed functions have in common.
 */
#ifndef IDEMKEY_ONCE_CALL_H
#define IDEMKEY_ONCE_CALL_H

#include "fmgr.h"
#include "utils/jsonb.h"

#include "ledger/record.h"

/* The setting idemkey.scope */
extern char *idemkey_scope;

/* What a caller asks for, in the terms that the ledger compares */
typedef struct Call
{
	RecordId id;
	const char *operation;
	bytea *fingerprint;
	bytea *old_fingerprint; /* as 0.1.0 made it, if that differs */
	Jsonb *tagged;	 /* the object whose members the fingerprint tags, if any */
	bool is_outside; /* it is for an effect outside the database */

	/* Has a role the privileges that the call needs?  NULL if it needs none. */
	bool (*is_granted)(void *arg, Oid role);
	void *arg;

	/* Its operation and fingerprint say what it writes, unlike a claim's. */
	bool names_its_work;
} Call;

typedef struct Answer
{
	Jsonb *result; /* NULL for SQL NULL */
	bool replayed;
} Answer;

extern text *call_scope(FunctionCallInfo fcinfo, int argno);
extern RecordId call_id(FunctionCallInfo fcinfo, int key_argno,
						int scope_argno);
extern const char *call_operation(FunctionCallInfo fcinfo, int argno);
extern Jsonb *call_json(FunctionCallInfo fcinfo, int argno, const char *name);
extern void call_set_request(Call *call, Jsonb *request);
extern Call call_of_request(FunctionCallInfo fcinfo);
extern Jsonb *call_identity(FunctionCallInfo fcinfo, int argno);
extern void call_begin_rows(FunctionCallInfo fcinfo);
extern void call_add_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern Datum call_answer(FunctionCallInfo fcinfo, Answer answer);

#endif /* IDEMKEY_ONCE_CALL_H */
