/*
 * call.h
 *		Reading the arguments, and returning the rows, of keyed SQL functions.
 */
#ifndef IDEMKEY_ONCE_CALL_H
#define IDEMKEY_ONCE_CALL_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "ledger/record.h"

/* The setting idemkey.scope */
extern char *idemkey_scope;

/* One call of a keyed function, in the form that is compared with a record */
typedef struct Call
{
	RecordId id;
	const char *operation;
	bytea *fingerprint; /* a digest of the request */

	/*
	 * The fingerprint that version 0.1.0 would compute for this call, if that
	 * differs from "fingerprint"; else NULL.  Old records must still replay.
	 */
	bytea *old_fingerprint;

	/* What "fingerprint" digests.  A request has exactly one of these. */
	Jsonb *request;	  /* set by call_set_request() */
	Jsonb *statement; /* set by execute(), if it has no identity */

	/* OIDs of the schemas of the tables and functions that the call names */
	List *schemas;

	/* Is the call for an effect outside the database? */
	bool is_outside;

	/*
	 * Callback that says whether a role has the privileges to make this call.
	 * It is passed "arg".  NULL if the call needs no privileges.
	 */
	bool (*is_granted)(void *arg, Oid role);
	void *arg;

	/*
	 * True if the operation and fingerprint determine what is written, as for
	 * insert().  False if the caller is free to do any work, as after claim().
	 */
	bool names_its_work;

	/* Does it have an identity, or call a function of the application's? */
	bool is_opaque;
} Call;

/* What a keyed write returns to the client */
typedef struct Answer
{
	Jsonb *result; /* NULL for SQL NULL */
	bool replayed; /* was the result saved by an earlier call? */
} Answer;

extern text *call_scope(FunctionCallInfo fcinfo, int argno);
extern RecordId call_id(FunctionCallInfo fcinfo, int key_argno,
						int scope_argno);
extern const char *call_operation(FunctionCallInfo fcinfo, int argno);
extern Jsonb *call_json(FunctionCallInfo fcinfo, int argno, const char *name);
extern void call_set_request(Call *call, Jsonb *request);
extern bool call_has_fingerprint(const Call *call, const bytea *saved);
extern Call call_of_request(FunctionCallInfo fcinfo);
extern Jsonb *call_identity(FunctionCallInfo fcinfo, int argno);
extern void call_begin_rows(FunctionCallInfo fcinfo);
extern void call_add_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern Datum call_answer(FunctionCallInfo fcinfo, Answer answer);

#endif /* IDEMKEY_ONCE_CALL_H */
