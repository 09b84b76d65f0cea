/*
 * rows.c
 *		Asking for made-up rows, and for fewer when a migration fails on them.
 *
 * The server makes the rows, in src/rehearsal/rows.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/query.h"
#include "cli/base/words.h"
#include "cli/rehearsal/rows.h"
#include "cli/rehearsal/sql/sql.h"
#include "rehearsal/rows/filling.h"

/* One transaction makes all the rows, and can hold only so many locks. */
#define MOST_OBJECTS "1000"

#define DUPLICATES "21000 23505 23P01"

/* The columns of touched.sql */
enum
{
	TOUCHED_OID,
	TOUCHED_NAME,
	TOUCHED_QUALIFIED_NAME,
	TOUCHED_KIND,
	TOUCHED_IS_AFFECTED,
	TOUCHED_IS_CUT_SHORT,
	TOUCHED_HAS_POLICIES
};

typedef struct FilledTable
{
	const char *name;
	const char *qualified_name;
	Oid relid; /* it differs between attempts */
	Filling filling;
	bool has_rows;
} FilledTable;

static const Unfilled too_many = {"",
								  "The deploy may touch more than " MOST_OBJECTS
								  " objects, and only that many were tried"};

/* Triggers must not fire.  The catalogs have no statistics to plan joins by. */
#define FILLING_SETTINGS                                                       \
	"SET LOCAL session_replication_role = replica; SET LOCAL enable_nestloop = off;"

static const char fill_query[] =
	"SELECT * FROM pg_temp.fill($1, $2, ARRAY(SELECT jsonb_array_elements_text($3)),"
	" ARRAY(SELECT jsonb_array_elements_text($4)), $5)";

static char *
json_of_strings(const Array *strings)
{
	Json *list = json_make(JSON_ARRAY, NULL);

	for (int i = 0; i < strings->count; i++)
		array_append(&list->children,
					 json_make(JSON_STRING, strings->items[i]));
	return json_text(list);
}

/*
 * Append the text of each statement of some SentScripts, and all their names.
 */
static void
list_statements(const Array *scripts, Array *texts, StringInfo names)
{
	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int index = 0; index < script->count; index++)
		{
			if (script->statements[index].text != NULL)
				array_append(texts, script->statements[index].text);
			appendStringInfoString(names, script->statements[index].names);
		}
	}
}

/* Append statements whose conditions are those of some tables' policies. */
static void
list_policies(PGconn *session, const char *relids, Array *texts)
{
	PGresult *queries;

	PQclear(database_query(session, settings_sql, NULL));
	queries =
		database_query(session, policies_sql, (const char *[]){relids, NULL});
	for (int row = 0; row < PQntuples(queries); row++)
		array_append(texts, pg_strdup(PQgetvalue(queries, row, 0)));
	PQclear(queries);
}

/* Find a table by its name, or add it. */
static FilledTable *
table_named(MadeUpRows *rows, const char *qualified_name, const char *name)
{
	FilledTable *table;

	for (int i = 0; i < rows->tables.count; i++)
	{
		table = rows->tables.items[i];
		if (strcmp(table->qualified_name, qualified_name) == 0)
			return table;
	}
	table = pg_malloc0(sizeof(FilledTable));
	table->name = pg_strdup(name);
	table->qualified_name = pg_strdup(qualified_name);
	array_append(&rows->tables, table);
	return table;
}

/*
 * Append to a list with commas between, which is still to be put in brackets.
 */
static void
append_item(StringInfo list, const char *item)
{
	appendStringInfo(list, "%s%s", list->len > 0 ? "," : "", item);
}

/* Note what one row of fill()'s result says of its table. */
static void
note_filled(MadeUpRows *rows, const PGresult *filled, int row)
{
	Oid relid = atooid(PQgetvalue(filled, row, 0));

	for (int i = 0; i < rows->tables.count; i++)
	{
		FilledTable *table = rows->tables.items[i];

		if (table->relid != relid)
			continue;
		table->has_rows = *PQgetvalue(filled, row, 1) == 't';
		rows->any |= table->has_rows;
		if (!PQgetisnull(filled, row, 2))
		{
			Unfilled *unfilled = pg_malloc(sizeof(Unfilled));

			*unfilled = (Unfilled){table->name,
								   psprintf("Table %s could not be filled: %s",
											table->qualified_name,
											PQgetvalue(filled, row, 2))};
			array_append(&rows->unfilled, unfilled);
		}
	}
}

/* Call fill(), with the arguments of fill_query. */
static void
fill(MadeUpRows *rows, PGconn *session, const char *const *arguments)
{
	PGresult *filled;
	StringInfoData examples;

	filled = database_query(session, fill_query, arguments);
	initStringInfo(&examples);
	for (int row = 0; row < PQntuples(filled); row++)
	{
		note_filled(rows, filled, row);
		if (!PQgetisnull(filled, row, 3))
			append_item(&examples, PQgetvalue(filled, row, 3));
	}
	rows->examples = psprintf("[%s]", examples.data);
	PQclear(filled);
}

/* Fill the tables, in a transaction that has the FILLING_SETTINGS. */
static void
fill_touched(MadeUpRows *rows, PGconn *session)
{
	Array statements = {0};
	bool has_policies = false;
	StringInfoData names;
	StringInfoData affected;
	StringInfoData relids;
	StringInfoData fillings;
	PGresult *touched;

	rows->any = false;
	rows->examples = "[]";
	rows->unfilled = (Array){0};
	initStringInfo(&affected);
	initStringInfo(&relids);
	initStringInfo(&fillings);
	initStringInfo(&names);
	list_statements(rows->scripts, &statements, &names);
	touched = database_query(
		session, touched_sql,
		(const char *[]){
			names.data, MOST_OBJECTS,
			scripts_have(rows->scripts, TRAIT_WIDE) ? "true" : "false", NULL});
	if (PQntuples(touched) > 0 &&
		*PQgetvalue(touched, 0, TOUCHED_IS_CUT_SHORT) == 't')
		array_append(&rows->unfilled, &too_many);

	for (int row = 0; row < PQntuples(touched); row++)
	{
		const char *oid = PQgetvalue(touched, row, TOUCHED_OID);
		const char *kind = PQgetvalue(touched, row, TOUCHED_KIND);
		FilledTable *table;

		if (*PQgetvalue(touched, row, TOUCHED_IS_AFFECTED) == 't')
			append_item(&affected, oid);
		rows->has_functions |= strcmp(kind, "function") == 0;
		if (strcmp(kind, "table") != 0)
			continue;
		table =
			table_named(rows, PQgetvalue(touched, row, TOUCHED_QUALIFIED_NAME),
						PQgetvalue(touched, row, TOUCHED_NAME));
		table->relid = atooid(oid);
		has_policies |= *PQgetvalue(touched, row, TOUCHED_HAS_POLICIES) == 't';
		append_item(&relids, oid);
		append_item(&fillings,
					psprintf("%d", rows->none ? FILLING_NONE : table->filling));
	}
	rows->affected = affected.len > 0 ? psprintf("{%s}", affected.data) : NULL;

	/* A block or a function can make a policy with dynamic SQL. */
	rows->has_policies = has_policies ||
						 scripts_have(rows->scripts, TRAIT_SETS_POLICY) ||
						 !scripts_are_only_ddl(rows->scripts);
	if (has_policies)
		list_policies(session, psprintf("{%s}", relids.data), &statements);
	if (PQntuples(touched) > 0)
		fill(rows, session,
			 (const char *[]){
				 psprintf("{%s}", relids.data), psprintf("{%s}", fillings.data),
				 json_of_strings(&statements), json_of_strings(&rows->not_null),
				 psprintf("{%s}", affected.data), NULL});
	PQclear(touched);
	pg_free(names.data);
}

void
rows_make(MadeUpRows *rows, PGconn *session)
{
	rows->transaction =
		PQgetvalue(database_query(session,
								  "BEGIN;" FILLING_SETTINGS
								  "SELECT pg_current_xact_id()::xid",
								  NULL),
				   0, 0);
	fill_touched(rows, session);
	PQclear(database_query(session, "COMMIT", NULL));
}

void
rows_make_uncommitted(MadeUpRows *rows, PGconn *session)
{
	PQclear(database_query(session, FILLING_SETTINGS, NULL));
	fill_touched(rows, session);
	PQclear(database_query(
		session, "RESET session_replication_role; RESET enable_nestloop",
		NULL));
}

void
rows_remove(const MadeUpRows *rows, PGconn *session)
{
	StringInfoData commands;

	initStringInfo(&commands);
	appendStringInfoString(&commands,
						   "SET LOCAL session_replication_role = replica;");
	for (int i = 0; i < rows->tables.count; i++)
	{
		const FilledTable *table = rows->tables.items[i];

		if (table->has_rows)
			appendStringInfo(
				&commands, "DELETE FROM %s WHERE age(xmin) <= age('%s'::xid);",
				table->qualified_name, rows->transaction);
	}
	PQclear(database_query(session, commands.data, NULL));
}

/* Choose a table's next filling.  We pass over those that would fail alike. */
static Filling
next_filling(Filling filling, const ServerError *error, bool is_certain)
{
	if (error_is(error, DUPLICATES))
		return is_certain ? Max(filling + 1, FILLING_SINGLE) : filling + 1;
	return is_certain ? FILLING_NONE : Max(filling + 1, FILLING_TIDY);
}

/* Reduce the tables that some text names, or all if it is NULL.  Any such? */
static bool
reduce_named(MadeUpRows *rows, const ServerError *error, bool is_certain,
			 const char *text)
{
	bool found = false;

	for (int i = 0; i < rows->tables.count; i++)
	{
		FilledTable *table = rows->tables.items[i];

		if (!table->has_rows ||
			(text != NULL && !text_mentions(text, table->name)))
			continue;
		found = true;
		table->filling = next_filling(table->filling, error, is_certain);
	}
	return found;
}

void
rows_reduce(MadeUpRows *rows, const ScriptRun *run, bool is_certain)
{
	const ServerError *error = run->error;

	if (!error_depends_on_values(error))
		rows->none = true;
	else if (!is_certain && error_is(error, NOT_NULL_VIOLATION) &&
			 array_add_string(&rows->not_null, error->column))
		return;
	else if (!reduce_named(rows, error, is_certain, error->table) &&
			 !reduce_named(rows, error, is_certain,
						   run_failed_statement(run)->names))
		reduce_named(rows, error, is_certain, NULL);
}
