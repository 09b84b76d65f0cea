/*
 * batches.c
 *		Running an UPDATE in batches, where that gives the same rows.
 *
 * One statement reads every table as it was at the start, and evaluates its
 * subqueries once.  Each batch sees what the earlier ones wrote, and evaluates
 * them again.  So we write batches only if a row's new values cannot depend on
 * that.  The "obstacle" functions return a sentence that says why they might,
 * or NULL.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"

#include "lint/fix/batches.h"
#include "lint/fix/snippet.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/resolver.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/term.h"
#include "lint/model/unique_keys.h"
#include "lint/model/volatility.h"
#include "lint/query/clause.h"
#include "lint/query/used_names.h"

#define BATCH_ROWS 1000

/* Return the primary key's first column, or NULL if none or it is an array. */
static const Column *
batch_key(const Table *table)
{
	const TableConstraint *key = table_primary_key(table);
	const Column *first = key && key->columns ? linitial(key->columns) : NULL;

	return first != NULL && !first->type.array ? first : NULL;
}

/*
 * Can an UPDATE of the table fire a rule or a statement trigger?  With
 * for_rows_too, row triggers count as well.
 */
static bool
has_update_hook(const Table *table, bool for_rows_too)
{
	List *family = table_family(unconstify(Table *, table), true);

	for (Table *parent = table->parent; parent != NULL; parent = parent->parent)
		family = lappend(family, parent);
	foreach_ptr (const Table, member, family)
		foreach_object (Object, part, member->object.parts, OBJECT_ANY)
		{
			int events = part->kind == OBJECT_TRIGGER
							 ? ((TableTrigger *) part)->events
							 : 0;

			if (part->kind == OBJECT_RULE ||
				(TRIGGER_FOR_UPDATE(events) &&
				 (for_rows_too || !TRIGGER_FOR_ROW(events))))
				return true;
		}
	return false;
}

/*
 * Say why no UPDATE of this table can be batched, or return NULL.  We need a
 * primary key: batching by ctid would miss a row that is moved meanwhile.
 */
static const char *
table_obstacle(const Model *model, const Script *script, const Table *table)
{
	if (batch_key(table) == NULL ||
		object_is_new(model, &table_primary_key(table)->object))
		return psprintf("%s is not known to have a primary key to batch by.",
						object_sql_name(&table->object));
	if (script->has_settings)
		return "The values may depend on this file's settings.";
	if (has_update_hook(table, false))
		return "Each batch would fire the table's rules and statement triggers.";
	return NULL;
}

/*
 * Say why batches of UPDATE cannot replace a rewrite of the table, or return
 * NULL.  Unlike UPDATE, a rewrite fires no trigger and ignores row security.
 */
const char *
backfill_obstacle(const Model *model, const Script *script, const Table *table)
{
	foreach_object (TableConstraint, constraint, table->object.parts,
					OBJECT_TABCONSTRAINT)
		if (constraint->type == CONSTR_CHECK && !constraint->valid &&
			!constraint->unenforced &&
			!object_is_new(model, &constraint->object))
			return psprintf(
				"Filling a row fails if it breaks %s, which is not validated.",
				object_describe(&constraint->object));
	if (table->forces_policies)
		return psprintf("Row security would hide rows of %s from the batches.",
						object_sql_name(&table->object));
	if (has_update_hook(table, true))
		return psprintf("Filling the rows of %s fires its triggers or rules.",
						object_sql_name(&table->object));
	return table_obstacle(model, script, table);
}

/*
 * Write a migrate file that runs an UPDATE in batches.  We append a WHERE to
 * "update", or an AND if it has_where.  The keys are read only once, so the
 * loop ends whatever the UPDATE sets, and the keys can be of any type.
 */
void
fix_batches(Fix *fix, const Table *table, const char *alias, const char *update,
			bool has_where)
{
	const char *key = quote_identifier(batch_key(table)->object.name);
	const char *body = psprintf(
		"#variable_conflict use_column\n"
		"DECLARE\n"
		"    batch_keys record;\n"
		"BEGIN\n"
		"    FOR batch_keys IN\n"
		"        SELECT array_agg(k) AS list\n"
		"        FROM (SELECT %s AS k, rank() OVER (ORDER BY %s) AS n FROM %s) AS keys\n"
		"        GROUP BY n / %d ORDER BY min(n)\n"
		"    LOOP\n"
		"        %s\n"
		"        %s %s.%s = ANY (batch_keys.list);\n"
		"        COMMIT;\n"
		"    END LOOP;\n"
		"END",
		key, key, object_sql_name(&table->object), BATCH_ROWS, update,
		has_where ? "AND" : "WHERE", quote_identifier(alias), key);
	const char *quote = dollar_quote(body, "batch");

	fix_comment(fix, "idemkey: phase migrate");
	fix_no_transaction(fix);
	fix_sql(fix, "DO %s\n%s %s;", quote, body, quote);
}

/*
 * Return a table's topmost ancestor, or the table itself if it has no parent.
 */
static const Table *
root_of(const Table *table)
{
	while (table->parent != NULL)
		table = table->parent;
	return table;
}

/*
 * Say why the tables and CTEs that an UPDATE reads prevent batching, or return
 * NULL.  Anything but another ordinary table might show the target's own rows.
 */
static const char *
sources_obstacle(Model *model, const Table *target, UpdateStmt *update)
{
	List *ctes = clause_collect((Node *) update, T_CommonTableExpr);

	foreach_ptr (const CommonTableExpr, cte, ctes)
		if (!IsA(cte->ctequery, SelectStmt))
			return "Each batch would repeat the write in its WITH clause.";

	foreach_ptr (RangeVar, range, clause_collect((Node *) update, T_RangeVar))
	{
		const Table *table = find_table(model, range);

		if (range == update->relation ||
			(table == NULL && find_cte(&(QueryLevel){.ctes = ctes}, range)))
			continue;
		if (table == NULL || table->object.assumed ||
			table->object.kind != OBJECT_TABLE ||
			root_of(table) == root_of(target))
			return "It may read other rows of its own table, which earlier "
				   "batches would have changed.";
		if (table->persistence == RELPERSISTENCE_TEMP)
			return "It reads a temporary table, which another file cannot see.";
	}
	return NULL;
}

/* Do we know that the function reads no table? */
static bool
is_self_contained(Model *model, FuncCall *call)
{
	Term *term = term_from_raw(model, NULL, (Node *) call);
	const Routine *routine = (Routine *) term->object;
	const char *unknown;

	if (term->volatility == '\0' && routine && !routine->object.assumed)
		return routine->volatility == PROVOLATILE_IMMUTABLE;
	term_volatility(model, &(Term){TERM_CALL, term->volatility, term->text},
					&unknown);
	return unknown == NULL;
}

/*
 * Say why an UPDATE's expressions could give other results in batches, or
 * return NULL.  A volatile function may give each row a value, as in SET token
 * = gen_random_uuid().  Anywhere else it would choose anew in each batch, and
 * so would a LIMIT or a window function that has to break ties.
 */
static const char *
evaluation_obstacle(Model *model, UpdateStmt *update)
{
	Node *joined = (Node *) list_make2(update->withClause, update->fromClause);
	Node *shared = (Node *) list_make3(
		joined, update->whereClause,
		clause_collect((Node *) update->targetList, T_SubLink));

	foreach_ptr (FuncCall, call, clause_collect((Node *) update, T_FuncCall))
		if (!is_self_contained(model, call))
			return "It calls a function that may read what earlier batches "
				   "have changed.";
	foreach_ptr (FuncCall, call, clause_collect(shared, T_FuncCall))
		if (call->over != NULL ||
			expression_volatility(model, (Node *) call) == PROVOLATILE_VOLATILE)
			return "Each batch would compute its subqueries anew.";
	foreach_ptr (SelectStmt, select, clause_collect(joined, T_SelectStmt))
		if (select->limitCount != NULL || select->limitOffset != NULL)
			return "Each batch would compute its subqueries anew.";
	if (clause_reads_clock((Node *) update))
		return "Each batch would have a time of its own.";
	return NULL;
}

/* Is the column in the UPDATE's SET list? */
static bool
assigns(const UpdateStmt *update, const char *column)
{
	foreach_ptr (ResTarget, target, update->targetList)
		if (strcmp(target->name, column) == 0)
			return true;
	return false;
}

/* Say why an UPDATE's SET list prevents batching, or return NULL. */
static const char *
assignments_obstacle(const Table *table, const UpdateStmt *update)
{
	UpdateStmt assignments = *update;
	UsedNames used = {NIL};

	assignments.whereClause = NULL;
	used_names_collect(&used, (Node *) &assignments);
	foreach_ptr (const UsedColumn, column, used.columns)
		if (!column->assigned && linitial(column->tables) == update->relation &&
			(column->name == NULL || assigns(update, column->name)))
			return "The new values depend on the old, so a restart must skip "
				   "the rows that are done, or leave them as they are.";

	foreach_ptr (const TableIndex, index, table_unique_indexes(table))
		foreach_ptr (const Object, column, index_key_columns(index))
			if (assigns(update, column->name))
				return "It changes a key, which may be unique only once all "
					   "rows are done.";
	return NULL;
}

/* Return the fix for an UPDATE of a whole table, or NULL for general advice. */
const char *
fix_unbatched(const Deploy *deploy, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	const Table *table = (Table *) change->object;
	UpdateStmt *update = (UpdateStmt *) change->node;
	const char *obstacle;
	const char *sql;
	Snippet text;
	int where;
	Fix fix = fix_begin();

	/* Inside a DO block, the statement may use that block's variables. */
	if (change->node != source->tree || !IsA(update, UpdateStmt) ||
		source->nested)
		return NULL;

	if ((obstacle = sources_obstacle(deploy->model, table, update)) ||
		(obstacle = assignments_obstacle(table, update)) ||
		(obstacle = evaluation_obstacle(deploy->model, update)) ||
		(obstacle =
			 table_obstacle(deploy->model, &deploy->migration->script, table)))
	{
		fix_comment(&fix, "%s", lint_rules[RULE_UNBATCHED_BACKFILL].advice);
		fix_comment(&fix, "Take care with this statement. %s", obstacle);
		return fix.text.data;
	}

	text = snippet_of(source->text);
	text = snippet_before(text, snippet_find(text, "returning"));
	where = snippet_find(text, "where");
	sql = snippet_sql(snippet_before(text, where));
	if (update->whereClause != NULL)
		sql = psprintf("%s WHERE (%s)", sql,
					   snippet_sql(snippet_from(text, where + 1)));

	fix_comment(&fix, "In a file of its own:");
	fix_batches(&fix, table, range_alias(update->relation), sql,
				update->whereClause != NULL);
	return fix.text.data;
}
