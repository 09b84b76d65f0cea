/*
 * queries.c
 *		Preparing the application's statements before a deploy and after it.
 *
 * We have no values for their parameters, so we do not run them.  We do plan
 * them, since only the planner finds that ON CONFLICT has lost its index.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/queries.h"
#include "cli/rehearsal/server_error.h"

#define MISSING_NAMES UNDEFINED_COLUMN " " UNDEFINED_TABLE
#define TEXT_OID 25
#define MOST_PARAMETERS 65535
#define MOST_BYTES_SHOWN 120

struct Preparation
{
	ServerError *error;		 /* from preparing it */
	ServerError *plan_error; /* from planning it */
	PGresult *columns;		 /* the name and type of each, if it was prepared */
};

/* Clients read varchar as they read text, and no client depends on a length. */
static const char columns_query[] =
	"SELECT column_name, replace(format_type(type::oid, NULL), 'character varying', 'text')"
	" FROM jsonb_to_recordset($1) AS c (column_name text, type bigint)";

/* Return the error in a result, or NULL, and free the result. */
static ServerError *
error_in(PGconn *session, PGresult *result)
{
	ServerError *error = PQresultStatus(result) == PGRES_FATAL_ERROR
							 ? error_read(session, result)
							 : NULL;

	PQclear(result);
	return error;
}

/*
 * Prepare a statement.  A driver would give the type of a parameter that the
 * server cannot infer, and we give text.
 */
static ServerError *
prepare(PGconn *session, const char *text)
{
	static Oid types[MOST_PARAMETERS];
	ServerError *error;
	int count = 0;

	while (error_is(error = error_in(session, PQprepare(session, "query", text,
														count, types)),
					INDETERMINATE_DATATYPE) &&
		   strchr(error->message, '$') != NULL)
	{
		int number = strtoint(strchr(error->message, '$') + 1, NULL, 10);

		if (number < 1 || number > MOST_PARAMETERS ||
			types[number - 1] != InvalidOid)
			break;
		types[number - 1] = TEXT_OID;
		count = Max(count, number);
	}
	memset(types, 0, count * sizeof(Oid));
	return error;
}

/* List the name and type of each column of a prepared statement. */
static PGresult *
list_columns(PGconn *session, const PGresult *description)
{
	Json *columns = json_make(JSON_ARRAY, NULL);

	for (int i = 0; i < PQnfields(description); i++)
	{
		Json *column = json_make(JSON_OBJECT, NULL);

		json_set(column, "column_name",
				 json_make(JSON_STRING, PQfname(description, i)));
		json_set(
			column, "type",
			json_make(JSON_LITERAL, psprintf("%u", PQftype(description, i))));
		array_append(&columns->children, column);
	}
	return database_query(session, columns_query,
						  (const char *[]){json_text(columns), NULL});
}

/* Plan the prepared statement for any values.  Returns the error, or NULL. */
static ServerError *
plan(PGconn *session, int parameters)
{
	StringInfoData command;

	initStringInfo(&command);
	appendStringInfoString(
		&command,
		"SET LOCAL plan_cache_mode = force_generic_plan; EXPLAIN EXECUTE query");
	for (int i = 0; i < parameters; i++)
		appendStringInfo(&command, "%sNULL%s", i == 0 ? "(" : ", ",
						 i == parameters - 1 ? ")" : "");
	return error_in(session, PQexec(session, command.data));
}

/* Prepare and plan a query, as the schema is now. */
static Preparation
prepare_one(PGconn *session, const AppQuery *query)
{
	Preparation prepared = {prepare(session, query->text)};
	PGresult *description;

	if (prepared.error != NULL)
		return prepared;
	description = PQdescribePrepared(session, "query");
	prepared.columns = list_columns(session, description);
	prepared.plan_error = plan(session, PQnparams(description));
	PQclear(description);
	PQclear(database_query(session, "DEALLOCATE query", NULL));
	return prepared;
}

Preparation *
queries_prepare(PGconn *session, const Array *queries)
{
	Preparation *all = pg_malloc(queries->count * sizeof(Preparation));

	for (int i = 0; i < queries->count; i++)
		all[i] = prepare_one(session, queries->items[i]);
	return all;
}

/*
 * Say how a result has changed, and add the column to "names"; or return NULL.
 * A result may gain columns, as SELECT * does.
 */
static char *
change_in_result(const PGresult *before, const PGresult *after, Array *names)
{
	bool by_position = PQntuples(before) == PQntuples(after);

	for (int i = 0; i < PQntuples(before); i++)
	{
		const char *name = PQgetvalue(before, i, 0);
		const char *type = NULL;

		for (int j = 0; j < PQntuples(after); j++)
		{
			if (strcmp(PQgetvalue(after, j, 0), name) == 0 &&
				(type == NULL ||
				 (by_position ? i == j
							  : strcmp(type, PQgetvalue(before, i, 1)) != 0)))
				type = PQgetvalue(after, j, 1);
		}
		if (type != NULL && strcmp(type, PQgetvalue(before, i, 1)) == 0)
			continue;
		array_append(names, pg_strdup(name));
		return type ? psprintf("now returns \"%s\" as %s, not %s", name, type,
							   PQgetvalue(before, i, 1))
					: psprintf("no longer returns \"%s\"", name);
	}
	return NULL;
}

/* The start of a query, on one line */
static char *
abbreviated(const char *text)
{
	StringInfoData line;

	initStringInfo(&line);
	for (; *text != '\0' &&
		   (line.len < MOST_BYTES_SHOWN || (*text & 0xC0) == 0x80);
		 text++)
	{
		if (strchr(" \t\r\n", *text) == NULL)
			appendStringInfoChar(&line, *text);
		else if (strchr(" \t\r\n", text[1]) == NULL)
			appendStringInfoChar(&line, ' ');
	}
	return psprintf("%s%s", line.data, *text ? "..." : "");
}

/*
 * An export can have queries that the server cannot prepare without their
 * constants.  It may still get far enough to show that a name is gone.
 */
static const ServerError *
new_error(const Preparation *before, const Preparation *after)
{
	if (before->error != NULL)
		return error_is(after->error, MISSING_NAMES) &&
					   !error_is(before->error, MISSING_NAMES)
				   ? after->error
				   : NULL;
	return after->error || before->plan_error ? after->error
											  : after->plan_error;
}

/* Prepare a query after the deploy, and observe how it has changed. */
static void
retry_one(PGconn *session, const AppQuery *query, const Preparation *before,
		  const Array *scripts)
{
	Preparation after = prepare_one(session, query);
	const ServerError *error = new_error(before, &after);
	const char *change = NULL;
	Clues clues = {.text = query->text};
	Blame blame;

	if (error != NULL)
	{
		change = psprintf("now fails: %s", error->message);
		clues_add_quoted(&clues, error->message);
	}
	else if (before->error == NULL)
		change = change_in_result(before->columns, after.columns, &clues.names);
	PQclear(after.columns);

	if (change != NULL)
	{
		clues.traits = TRAIT_DROPS | TRAIT_DROPS_CONSTRAINT | TRAIT_RENAMES;
		observe(blame_by_clues(scripts, &clues), TRIAL_CLIENTS, OBSERVED_QUERY,
				psprintf("The query at %s %s. It is: %s", query->place, change,
						 abbreviated(query->text)));
	}
	else if (after.error != NULL && !error_is(after.error, MISSING_NAMES) &&
			 (blame = blame_by_clues(scripts, &clues)).score > 0)
		observe(
			blame, TRIAL_CLIENTS, OBSERVED_UNTRIED,
			psprintf(
				"The query at %s uses this table, and could not be prepared: %s",
				query->place, after.error->message));
}

void
queries_retry(PGconn *session, const Array *queries, Preparation *before,
			  const Array *scripts)
{
	for (int i = 0; i < queries->count; i++)
	{
		retry_one(session, queries->items[i], &before[i], scripts);
		PQclear(before[i].columns);
	}
	pg_free(before);
}

void
queries_warn(const Array *queries, const Preparation *before)
{
	for (int i = 0; i < queries->count; i++)
	{
		const char *place = ((AppQuery *) queries->items[i])->place;

		if (before[i].error != NULL)
			warn_about(
				"query", place,
				psprintf(
					"the query at %s was not checked, since it could not be prepared before the deploy: %s",
					place, before[i].error->message));
	}
}
