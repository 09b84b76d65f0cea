/*
 * later_writes.c
 *		How the rest of a file can keep a data change from applying twice.
 *
 * A change that is unsafe to repeat by itself becomes safe if its transaction
 * also writes something that the change depends on.  For example, the
 * transaction inserts the marker row that the change tests for, deletes the
 * rows that it reads, or sets a column that selects them.  For each change we
 * list such writes as LaterWrites, and the detector asks at commit whether any
 * happened.  We do not check that the write is of the right rows.
 *
 * Tables are identified by schema and name, since the model need not know those
 * that are only read.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/model/lookup.h"
#include "lint/model/resolver.h"
#include "lint/query/clause.h"
#include "lint/query/later_writes.h"

/* The last steps that wrote a table, or 0 */
typedef struct TableWrites
{
	int written;
	int cleared; /* by DELETE or TRUNCATE */
} TableWrites;

typedef struct ColumnWrites
{
	int written;
	bool reset; /* was every row set, without reading it? */
} ColumnWrites;

/*
 * What updates of the form "SET c = 'b' WHERE c = 'a'" have done to one value:
 * the last step that moved rows away from it, the value that they went to, and
 * whether any rows were moved to it.
 */
typedef struct ValueWrites
{
	int vacated;
	const char *went;
	bool filled;
} ValueWrites;

/* A write that we are waiting for.  It has happened once *last >= since. */
typedef struct LaterWrite
{
	const int *last;
	int since;
} LaterWrite;

typedef struct WriteSearch
{
	Writes *writes;
	Deploy *deploy;
	List *later_writes;
} WriteSearch;

/* Find or make the record of a table's writes. */
static TableWrites *
table_writes(WriteSearch *search, const Object *table)
{
	return memo_enter(&search->writes->tables, search->deploy->context,
					  table->owner, table->name, sizeof(TableWrites));
}

/* Return the table that a query names, or else a dummy with its name. */
static const Object *
table_named(const WriteSearch *search, const RangeVar *range)
{
	Model *model = search->deploy->model;
	Object *table = (Object *) find_table(model, range);

	if (table == NULL)
	{
		table = palloc0(sizeof(Object));
		table->owner = schema_for(model, name_of_relation(range));
		table->name = range->relname;
	}
	return table;
}

/* Find or make the record of a column's writes. */
static ColumnWrites *
column_writes(WriteSearch *search, const Object *table, const char *name)
{
	return memo_enter(&search->writes->columns, search->deploy->context,
					  table_writes(search, table), name, sizeof(ColumnWrites));
}

/*
 * Find or make the record of one value of the update's first assigned column.
 */
static ValueWrites *
value_writes(WriteSearch *search, const Update *update, const char *value)
{
	Assignment *assignment = linitial(update->assignments);

	return memo_enter(
		&search->writes->values, search->deploy->context,
		column_writes(search, &update->table->object, assignment->column),
		value, sizeof(ValueWrites));
}

/* Return the Move of "SET c = 'b' WHERE c = 'a'"; NULL for any other update. */
static const Move *
sole_move(const Update *update)
{
	List *moves;

	if (list_length(update->assignments) != 1 ||
		list_length(clause_conjuncts(update->where)) != 1)
		return NULL;
	moves = assignment_moves(update, linitial(update->assignments));
	return list_length(moves) == 1 ? linitial(moves) : NULL;
}

/*
 * Number a new step.  At the top level, forget the queries of the last DO
 * block.
 */
void
writes_begin_step(Writes *writes, const Step *step)
{
	writes->step++;
	if (!step->source->nested)
	{
		writes->block_step = writes->step;
		writes->queries = 0;
		if (writes->block_context)
			MemoryContextReset(writes->block_context);
	}
}

/* Record the columns that an update writes, and any value that it moves. */
static void
note_update(WriteSearch *search, const Update *update, bool of_all_rows)
{
	const Move *move = sole_move(update);

	if (move)
	{
		ValueWrites *from = value_writes(search, update, move->from);

		from->vacated = search->writes->step;
		from->went = MemoryContextStrdup(search->deploy->context, move->to);
		value_writes(search, update, move->to)->filled = true;
	}

	foreach_ptr (Assignment, assignment, update->assignments)
	{
		ColumnWrites *column =
			column_writes(search, &update->table->object, assignment->column);

		column->written = search->writes->step;
		column->reset |= of_all_rows && !update_reads(update, assignment->value,
													  assignment->column);
	}
}

/* Record a change as a write to its table, or else as DDL. */
static void
record_change(WriteSearch *search, Deploy *deploy, const Change *change)
{
	int step = search->writes->step;
	TableWrites *table;

	if (!change_writes_rows(change))
	{
		search->writes->definition_step = step;
		return;
	}

	table = table_writes(search, change->object);
	table->written = step;
	if (change->kind == CHANGE_DELETE || change->kind == CHANGE_TRUNCATE)
		table->cleared = step;
	foreach_ptr (Update, update,
				 step_updates(deploy->model, deploy->step, change))
		note_update(search, update,
					IsA(change->node, UpdateStmt) && update->where == NULL);
}

/* Keep a copy of a DO block's query, which may have set a variable. */
static void
remember_query(Writes *writes, Deploy *deploy, Node *query)
{
	MemoryContext caller;

	if (writes->block_context == NULL)
		writes->block_context = AllocSetContextCreate(
			deploy->context, "lint block queries", ALLOCSET_SMALL_SIZES);

	caller = MemoryContextSwitchTo(writes->block_context);
	writes->recent[writes->queries++ % RECENT_QUERIES] = copyObject(query);
	MemoryContextSwitchTo(caller);
}

/* Record the current step's writes, once the detector has judged the step. */
void
writes_end_step(Writes *writes, Deploy *deploy)
{
	WriteSearch search = {writes, deploy};
	const SourceStatement *source = deploy->step->source;
	Node *tree = source->tree;

	foreach_ptr (Change, change, deploy->step->changes)
		record_change(&search, deploy, change);

	if (source->nested && tree &&
		(IsA(tree, SelectStmt) || IsA(tree, InsertStmt) ||
		 IsA(tree, UpdateStmt) || IsA(tree, DeleteStmt)) &&
		clause_collect(tree, T_RangeVar) != NIL)
		remember_query(writes, deploy, tree);
}

/* Has the file deleted from the table, or truncated it? */
bool
table_was_cleared(const Writes *writes, const Table *table)
{
	TableWrites *found =
		memo_find(writes->tables, table->object.owner, table->object.name);

	return found && found->cleared > 0;
}

/* Has the file set the column in every row, without reading it? */
bool
column_was_reset(const Writes *writes, const Table *table, const char *column)
{
	void *level =
		memo_find(writes->tables, table->object.owner, table->object.name);
	ColumnWrites *found = memo_find(writes->columns, level, column);

	return found && found->reset;
}

/* Add a LaterWrite to the search's list. */
static void
watch_for_write(WriteSearch *search, const int *last, int since)
{
	MemoryContext caller = MemoryContextSwitchTo(search->deploy->context);
	LaterWrite *later_write = palloc(sizeof(LaterWrite));

	*later_write = (LaterWrite){last, since};
	search->later_writes = lappend(search->later_writes, later_write);
	MemoryContextSwitchTo(caller);
}

/*
 * Wait for a write to any of these tables but "except".  For a system catalog,
 * wait for any DDL.
 */
static void
await_writes(WriteSearch *search, List *ranges, const Object *except, int since)
{
	foreach_ptr (RangeVar, range, ranges)
	{
		if (strncmp(range->relname, "pg_", 3) == 0 ||
			word_among(range->schemaname, "information_schema"))
			watch_for_write(search, &search->writes->definition_step, since);
		else if (table_named(search, range) != except)
			watch_for_write(
				search,
				&table_writes(search, table_named(search, range))->written,
				since);
	}
}

/* Wait for an update of any column of the table that the tests name. */
static void
await_updates(WriteSearch *search, const Object *table, Node *tests, int since)
{
	foreach_ptr (Node, node, clause_collect(tests, T_ColumnRef))
	{
		const char *column = clause_column(node);

		if (column)
			watch_for_write(
				search, &column_writes(search, table, column)->written, since);
	}
}

/*
 * Wait for a later step that deletes the rows which a query reads, or updates a
 * column by which it selects them.
 */
static void
await_consumption(WriteSearch *search, const Table *target, Node *query,
				  List *tests)
{
	int next = search->writes->step + 1;
	ListCell *cell;

	foreach_ptr (SelectStmt, select_stmt, clause_collect(query, T_SelectStmt))
		tests = lappend(tests, select_stmt->whereClause);

	foreach (cell, clause_collect(query, T_RangeVar))
	{
		const Object *table = table_named(search, lfirst(cell));

		if (table != &target->object)
			watch_for_write(search, &table_writes(search, table)->cleared,
							next);
		await_updates(search, table, (Node *) tests, next);
	}
}

/*
 * Does a condition read a variable?  Any name outside a query with FROM is one.
 */
static bool
variable_walker(Node *node, void *context)
{
	if (node == NULL ||
		(IsA(node, SelectStmt) && ((SelectStmt *) node)->fromClause != NIL))
		return false;
	return IsA(node, ColumnRef) ||
		   raw_expression_tree_walker(node, variable_walker, context);
}

/*
 * List the trees that decide whether a statement in a DO block runs: its
 * conditions, and the recent queries that may have set their variables or may
 * drive its loop.
 */
static List *
deciding_trees(const Writes *writes, const SourceStatement *source)
{
	List *trees = list_copy(source->conditions);
	bool by_variable = variable_walker((Node *) trees, NULL);

	for (int i = 0; i < Min(writes->queries, RECENT_QUERIES); i++)
		if (by_variable ||
			(source->loop != LOOP_NONE && IsA(writes->recent[i], SelectStmt)))
			trees = lappend(trees, writes->recent[i]);
	return trees;
}

/*
 * Wait for a write, anywhere in the DO block, to what the block's conditions
 * read.
 */
static void
await_conditions(WriteSearch *search, Node *trees, const Object *except)
{
	int since = search->writes->block_step;

	await_writes(search, clause_collect(trees, T_RangeVar), except, since);
	foreach_ptr (Node, node, clause_collect(trees, T_FuncCall))
		if (word_among(clause_function(node),
					   "to_regclass to_regtype to_regproc to_regprocedure"))
			watch_for_write(search, &search->writes->definition_step, since);
}

/*
 * List the LaterWrites that would make the current step's insert safe to
 * repeat.
 */
List *
insert_later_writes(Writes *writes, Deploy *deploy, const Table *table,
					Node *query)
{
	const SourceStatement *source = deploy->step->source;
	WriteSearch search = {writes, deploy};
	List *ctes = query_ctes(source->tree);

	await_writes(&search, tables_tested_for_absence(query, ctes), NULL,
				 writes->step);
	await_consumption(&search, table, (Node *) dml_inputs(query, ctes), NIL);
	await_conditions(&search, (Node *) deciding_trees(writes, source), NULL);
	return search.later_writes;
}

/*
 * The same for an update.  A write to its own table proves nothing, since the
 * update is one, so for that table we wait for particular columns.
 */
List *
update_later_writes(Writes *writes, Deploy *deploy, const Update *update)
{
	WriteSearch search = {writes, deploy};
	const Object *table = &update->table->object;
	Node *query = (Node *) list_make2(update->where, update->sources);
	Node *deciders = (Node *) deciding_trees(writes, deploy->step->source);

	await_writes(&search, tables_tested_for_absence(query, update->ctes), table,
				 writes->step);
	await_consumption(&search, update->table,
					  (Node *) dml_inputs(query, update->ctes),
					  list_make1(update->where));
	await_updates(&search, table, update->where, writes->step + 1);

	await_conditions(&search, deciders, table);
	if (clause_reads_table(deciders, table->name))
		await_updates(&search, table, deciders, writes->block_step);
	return search.later_writes;
}

/*
 * Detect a renumbering in several updates: 2 to 3, and then 1 to 2.  Each is
 * safe to repeat by itself, but the later one moves rows to the value that the
 * earlier one selects.  Returns what a second run then does, as the rest of a
 * sentence, or NULL.
 */
const char *
update_refills(Writes *writes, Deploy *deploy, const Update *update,
			   List **later_writes)
{
	WriteSearch search = {writes, deploy};
	const Move *move = sole_move(update);
	ValueWrites *to = move ? value_writes(&search, update, move->to) : NULL;

	if (to == NULL || to->went == NULL ||
		value_writes(&search, update, move->from)->filled)
		return NULL;

	/*
	 * If a later step moves the earlier rows on again, their value was only
	 * temporary.  That is an exchange, which swapped-mapping reports.
	 */
	watch_for_write(&search, &value_writes(&search, update, to->went)->vacated,
					writes->step);
	*later_writes = search.later_writes;
	return psprintf(
		"takes the rows that this update sets to %s, and an earlier "
		"update moves them on to %s",
		quote_literal_cstr(move->to), quote_literal_cstr(to->went));
}

/* Has any of these LaterWrites happened? */
bool
any_later_write_came(List *later_writes)
{
	foreach_ptr (LaterWrite, later_write, later_writes)
		if (*later_write->last >= later_write->since)
			return true;
	return false;
}
