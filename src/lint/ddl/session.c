/*
 * session.c
 *		The migration's session: its transactions, locks and settings.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "lint/ddl/drop.h"
#include "lint/ddl/leaks.h"
#include "lint/ddl/session.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"

/* Copy the current settings to the LintSession, where detectors read them. */
static void
publish_settings(Model *model)
{
	model->session.lock_timeout = model->settings.lock_timeout;
	model->session.replica_role = model->settings.replica_role;
}

/* Release the last transaction's locks, and undo its SET LOCALs. */
static void
start_transaction(Model *model)
{
	foreach_ptr (TableLock, lock, model->session.locks)
	{
		Table *table = lock->table;

		table->held = NULL;
		table->truncated = false;
	}
	list_free_deep(model->session.locks);
	model->session.locks = NIL;
	model->settings = model->lasting;
	publish_settings(model);
}

/* Mark a column that a "backfilled" directive names as filled. */
static void
accept_backfill(Model *model, const List *names)
{
	List *table_name = list_truncate(list_copy(names), list_length(names) - 1);
	Object *table = search_for(model, OBJECT_TABLE, name_of_list(table_name));
	Column *column = table != NULL ? object_find(model, OBJECT_COLUMN, table,
												 strVal(llast(names)))
								   : NULL;

	if (column != NULL)
		column->unfilled = false;
}

/*
 * Start a file in a new session, with default settings and no temporary
 * objects.
 */
static void
start_session(Model *model, const Script *script)
{
	Object *temporary = schema_named(model, "pg_temp");

	foreach_object (Object, object, temporary->parts, OBJECT_ANY)
		drop_quietly(model, object);
	temporary->parts = NIL;

	model->lasting = (Settings){.search_path = model->default_path};
	start_transaction(model);
	model->session.in_block = script->atomic;
	model->ended = true;
}

/* Does a file go on in the transaction of the file before it? */
static bool
shares_transaction(const Script *before, const Script *script)
{
	if (script->is_recorded)
		return script->first_transaction && before->last_transaction &&
			   strcmp(script->first_transaction, before->last_transaction) == 0;
	return before->runner->shares_transaction &&
		   script->runner->shares_transaction;
}

/*
 * Begin a file.  It has a session of its own, unless its runner goes on in the
 * transaction of the file before.
 */
void
session_begin(Model *model, const Script *script, bool starts_empty)
{
	if (model->script == NULL || !shares_transaction(model->script, script) ||
		!model->session.in_block || !script->atomic)
		start_session(model, script);
	model->script = script;
	memset(model->settings.places, 0, sizeof(model->settings.places));
	memset(model->lasting.places, 0, sizeof(model->lasting.places));
	model->starts_empty = starts_empty;

	foreach_ptr (List, names, script->backfilled)
		accept_backfill(model, names);
}

/* Decide whether the current step begins a transaction, and if so start one. */
void
session_start_step(Model *model)
{
	model->uses_path = false;
	model->step->begins =
		model->ended || (model->in_lone_do && !model->step->source->nested);
	if (model->step->begins)
		start_transaction(model);
}

/* Decide whether the current step commits, and note any scan in a DO block. */
void
session_end_step(Model *model)
{
	const SourceStatement *source = model->step->source;
	bool in_do = source->nested || (source->kind == SOURCE_STATEMENT &&
									IsA(source->tree, DoStmt));

	leaks_end_step(model);
	model->block_scanned &= source->nested;
	foreach_ptr (const Work, work, model->step->work)
		model->block_scanned |=
			source->nested && !object_is_new(model, &work->table->object);
	model->in_lone_do = in_do && !model->session.in_block;
	model->step->commits |= !in_do && !model->session.in_block;
	model->ended = model->step->commits;
}

/*
 * BEGIN, COMMIT and ROLLBACK.  We do not undo the model on ROLLBACK, so the
 * statements that it discards are still linted.
 */
void
apply_transaction(Model *model, const TransactionStmt *statement)
{
	switch (statement->kind)
	{
		case TRANS_STMT_BEGIN:
		case TRANS_STMT_START:
			model->session.in_block = true;
			break;
		case TRANS_STMT_COMMIT:
		case TRANS_STMT_ROLLBACK:
		case TRANS_STMT_PREPARE:
			model->step->commits = true;
			if (!model->step->source->nested)
				model->session.in_block =
					statement->chain || model->step->source->in_one_query;
			break;
		default:
			break;
	}
}

/* Record a lock in the Step, and in the session too if it blocks writers. */
void
lock_table(Model *model, Table *table, LOCKMODE mode)
{
	TableLock *lock = palloc(sizeof(TableLock));

	*lock = (TableLock){table, mode, model->script, model->step->source->place};
	model->step->locks = lappend(model->step->locks, lock);
	if (!lock_stops_writers(mode) || object_is_new(model, &table->object))
		return;

	if (table->held == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(model->context);

		table->held = palloc0(sizeof(TableLock));
		model->session.locks = lappend(model->session.locks, table->held);
		MemoryContextSwitchTo(caller);
	}
	if (mode > table->held->mode)
		*table->held = *lock;
}

/* Lock a table and all its descendants. */
void
lock_family(Model *model, Table *table, LOCKMODE mode)
{
	List *family = table_family(table, true);

	foreach_object (Table, member, family, OBJECT_ANY)
		lock_table(model, member, mode);
}

/*
 * Parse a search_path.  We leave out "$user", since we do not know which role
 * will run the migration.
 */
static List *
parse_search_path(Model *model, const char *value)
{
	List *path = NIL;
	List *names;

	if (!SplitIdentifierString(pstrdup(value), ',', &names))
		return model->settings.search_path;
	foreach_ptr (const char, name, names)
		if (name[0] != '\0' && strcmp(name, "$user") != 0 &&
			strncmp(name, "pg_", 3) != 0)
			path = model_append(model, path,
								unconstify(char *, model_string(model, name)));
	return path;
}

/*
 * Apply a setting.  A NULL name means RESET ALL, and a NULL value means RESET.
 */
static void
change_setting(Model *model, Settings *settings, const char *name,
			   const char *value)
{
	Place role = settings->places[LEAK_ROLE];

	if (name == NULL)
		*settings = (Settings){.search_path = model->default_path,
							   .places[LEAK_ROLE] = role};
	else if (pg_strcasecmp(name, "search_path") == 0)
		settings->search_path = value != NULL ? parse_search_path(model, value)
											  : model->default_path;
	else if (pg_strcasecmp(name, "timezone") == 0)
		settings->time_zone = model_string(model, value);
	else if (pg_strcasecmp(name, "lock_timeout") == 0)
		settings->lock_timeout =
			value != NULL &&
			(!isdigit((unsigned char) value[0]) || strtod(value, NULL) > 0);
	else if (pg_strcasecmp(name, "session_replication_role") == 0)
		settings->replica_role =
			value != NULL && pg_strcasecmp(value, "replica") == 0;
	leaks_note_setting(model, settings, name, value);
}

/*
 * Change a setting for the transaction, and unless it is local, for the
 * session.
 */
static void
set(Model *model, const char *name, const char *value, bool local)
{
	change_setting(model, &model->settings, name, value);
	if (!local)
		change_setting(model, &model->lasting, name, value);
	publish_settings(model);
}

static bool
sets_path(const VariableSetStmt *statement)
{
	return statement->name != NULL &&
		   pg_strcasecmp(statement->name, "search_path") == 0;
}

/* Return the value of a SET as text, or NULL if it resets the setting. */
static const char *
value_of(const VariableSetStmt *statement)
{
	StringInfoData value;

	if (statement->kind != VAR_SET_VALUE)
		return NULL;
	initStringInfo(&value);
	foreach_ptr (Node, raw, statement->args)
	{
		const char *word = constant_text(raw);

		if (word != NULL && word[0] != '\0')
			appendStringInfo(&value, "%s%s", value.len > 0 ? "," : "",
							 sets_path(statement) ? quote_identifier(word)
												  : word);
	}
	return value.data;
}

void
apply_set(Model *model, const VariableSetStmt *statement)
{
	if (statement->kind != VAR_SET_MULTI && statement->kind != VAR_SET_CURRENT)
		set(model, statement->name, value_of(statement), statement->is_local);
}

/* ALTER DATABASE ... SET search_path holds for the sessions of later files. */
void
apply_database_set(Model *model, const AlterDatabaseSetStmt *statement)
{
	const char *value = value_of(statement->setstmt);

	if (sets_path(statement->setstmt) && value != NULL)
		model->default_path = parse_search_path(model, value);
}

/* set_config(name, value, is_local) */
void
apply_set_config(Model *model, const FuncCall *call)
{
	const char *name = constant_text(linitial(call->args));
	const char *value = constant_text(lsecond(call->args));
	const char *local = constant_text(lthird(call->args));

	if (name != NULL && value != NULL)
		set(model, name, value, local != NULL && local[0] == 't');
	else if (name != NULL)
	{
		/* A computed value is most often the one that the file found. */
		leaks_note_setting(model, &model->settings, name, NULL);
		leaks_note_setting(model, &model->lasting, name, NULL);
	}
}
