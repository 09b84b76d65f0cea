/*
 * list_statements.c
 *		idemkey.list_statements(): the statements for a rehearsal to run.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/engine/files.h"
#include "lint/engine/profile.h"
#include "lint/source/send.h"

PG_FUNCTION_INFO_V1(idemkey_list_statements);

static Datum
text_or_null(const char *string)
{
	return string ? CStringGetTextDatum(string) : (Datum) 0;
}

static void
return_statement(ReturnSetInfo *set, const Sent *sent)
{
	Profile profile = profile_of(sent->readable ? sent->readable : "");
	const char *query = sent->statement ? profile.query : NULL;
	Datum values[] = {
		Int32GetDatum(sent->line),	   text_or_null(sent->statement),
		text_or_null(sent->data),	   text_or_null(sent->unsendable),
		BoolGetDatum(sent->resumes),   Int32GetDatum(profile.traits),
		text_or_null(profile.subject), text_or_null(profile.names),
		text_or_null(query),		   text_or_null(sent->placeholders),
	};
	bool nulls[lengthof(values)] = {false,
									!sent->statement,
									!sent->data,
									!sent->unsendable,
									false,
									false,
									!profile.subject,
									false,
									!query,
									!sent->placeholders};

	tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

/* list_statements(files, options, down), where files has one element */
Datum
idemkey_list_statements(PG_FUNCTION_ARGS)
{
	Options options = options_read(PG_GETARG_JSONB_P(1));
	List *deploys = files_read(PG_GETARG_JSONB_P(0), &options);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey statement", ALLOCSET_DEFAULT_SIZES);
	Script script;
	RuleSet ignored;

	InitMaterializedSRF(fcinfo, 0);
	if (deploys == NIL)
		PG_RETURN_VOID();

	file_open(linitial(linitial(deploys)), &options, &script, &ignored);
	foreach_ptr (Sent, sent, script_to_send(&script, PG_GETARG_BOOL(2)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		return_statement((ReturnSetInfo *) fcinfo->resultinfo, sent);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	PG_RETURN_VOID();
}
