/*
 * rerun.c
 *		repeated-update, repeated-insert, unnamed-object and partial-rerun:
 *		what a file does when it runs a second time.
 *
 * A runner repeats a file from the top if it crashed in the file, or before
 * recording it as applied.  Most second runs soon fail, on an object that
 * already exists.  That failure is harmless, and it even prevents the data
 * changes of its own and all later transactions from being repeated.  So we
 * report a change that would apply twice as soon as we see it, and withdraw the
 * finding at the end of the file if such a failure prevents it.
 *
 * The failure is harmful if its statement is committed while part of the file
 * has yet to run.  After a crash in that part, every later run stops at the
 * failure, and the file never completes.  That is partial-rerun.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/fix/repeatable.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/sequence_lookup.h"
#include "lint/query/clause.h"
#include "lint/query/later_writes.h"
#include "lint/query/name_conflicts.h"
#include "lint/rules/detectors.h"

/*
 * A change that a second run would apply again.  We withdraw its finding if one
 * of its later_writes happens in the same transaction (see later_writes.c), if
 * a Failure stops the second run first, or if the object is dropped.
 */
typedef struct RepeatedChange
{
	Finding *finding;
	const Object *object;
	List *later_writes;
	int transaction;
} RepeatedChange;

/*
 * A step on which a second run may fail: because of a name, or if "conflict" is
 * NULL, because "table" already has the row that the step inserts.
 */
typedef struct Failure
{
	const NameConflict *conflict;
	const Table *table;
	int transaction;
	Site *site;
	const char *fix;
} Failure;

typedef struct Rerun
{
	Names names;
	Writes writes;
	List *repeats;
	List *failures;

	/* The current transaction's number, and its first entry in each list */
	int transaction;
	int first_repeat;
	int first_failure;

	Failure *committed; /* a committed Failure, not yet reported */
} Rerun;

/* Remember a finding, so that the rest of the file can withdraw it. */
static void
add_repeat(Deploy *deploy, Rerun *rerun, const Object *object,
		   List *later_writes, Finding *finding)
{
	RepeatedChange *repeat =
		arena_alloc(&deploy->arena, sizeof(RepeatedChange));

	*repeat =
		(RepeatedChange){finding, object, later_writes, rerun->transaction};
	rerun->repeats = memo_append(deploy, rerun->repeats, repeat);
}

/* Remember a change on which a second run may fail. */
static void
add_failure(Deploy *deploy, Rerun *rerun, const Change *change,
			const NameConflict *conflict)
{
	Site *site = current_site(deploy);
	const char *fix = fix_name_conflict(deploy, change);
	Failure *failure = arena_alloc(&deploy->arena, sizeof(Failure));

	*failure = (Failure){conflict, conflict ? NULL : (Table *) change->object,
						 rerun->transaction, site,
						 fix ? arena_string(&deploy->arena, fix) : NULL};
	rerun->failures = memo_append(deploy, rerun->failures, failure);
}

/*
 * Would a run that started now still fail here?  A later statement may have
 * freed the name, or deleted the row.
 */
static bool
failure_recurs(const Rerun *rerun, const Failure *failure)
{
	if (failure->conflict)
		return conflict_recurs(failure->conflict);
	return !failure->table->object.dropped &&
		   !table_was_cleared(&rerun->writes, failure->table);
}

/* Return the first Failure from this index on that would recur, or NULL. */
static Failure *
first_recurring(const Rerun *rerun, int from)
{
	ListCell *cell;

	for_each_from (cell, rerun->failures, from)
		if (failure_recurs(rerun, lfirst(cell)))
			return lfirst(cell);
	return NULL;
}

/* Record what a repeated write writes.  "column" is NULL for an insert. */
static void
set_written(Deploy *deploy, Finding *finding, const char *table,
			const char *column)
{
	finding->written = arena_string(
		&deploy->arena, column ? psprintf("%s.%s", table, column) : table);
}

/* Report the first assignment that compounds with this certainty, if any. */
static void
check_update(Deploy *deploy, Rerun *rerun, const Change *change,
			 const Update *update, Certainty certainty)
{
	foreach_ptr (Assignment, assignment, update->assignments)
	{
		const char *name = assignment->column;
		Column *column = find_column(deploy->model, update->table, name);
		Object *object = column ? &column->object : change->object;
		const char *harm;
		Finding *finding;

		if (assignment_compounds(update, assignment, &harm) != certainty ||
			column_was_reset(&rerun->writes, update->table, name) ||
			object_starts_empty(&rerun->names, object))
			continue;

		if (certainty == SURELY)
			finding = report(
				deploy, current_site(deploy), RULE_REPEATED_UPDATE,
				fix_repeated_write(deploy, change),
				"A second run of this update of %s %s. Nothing in the "
				"statement tells the rows that are done from the others.",
				object_sql_name(change->object), harm);
		else
			finding = report(
				deploy, current_site(deploy), RULE_REPEATED_UPDATE,
				fix_repeated_write(deploy, change),
				"This update of %s may compound: on any row that still "
				"matches, a second run %s.%s",
				object_sql_name(change->object), harm,
				deploy->migration->was_run
					? ""
					: " \"idemkey check\" can tell, by running it twice.");
		finding->is_doubtful = certainty != SURELY;
		set_written(deploy, finding, change->object->name, name);
		add_repeat(deploy, rerun, object,
				   update_later_writes(&rerun->writes, deploy, update),
				   finding);
		return;
	}
}

/* Check a chain of updates such as 2 to 3 and then 1 to 2. */
static void
check_renumbering(Deploy *deploy, Rerun *rerun, const Change *change,
				  const Update *update)
{
	List *later_writes;
	const char *harm =
		update_refills(&rerun->writes, deploy, update, &later_writes);
	Finding *finding;

	if (harm == NULL || deploy->step->source->conditions != NIL ||
		object_starts_empty(&rerun->names, change->object))
		return;

	finding =
		report(deploy, current_site(deploy), RULE_REPEATED_UPDATE,
			   "-- Do all these updates in one DO block, and only if it can "
			   "insert a row\n-- that marks them as done.",
			   "A second run on %s %s.", object_sql_name(change->object), harm);
	set_written(deploy, finding, change->object->name,
				((Assignment *) linitial(update->assignments))->column);
	add_repeat(deploy, rerun, change->object, later_writes, finding);
}

/*
 * Report an insert that a second run doubles, or remember one on which it
 * fails.
 */
static void
check_insert(Deploy *deploy, Rerun *rerun, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	Table *table = (Table *) change->object;
	InsertStmt *insert = (InsertStmt *) change->node;
	const char *reason;
	InsertRerun outcome;

	if (object_starts_empty(&rerun->names, change->object) ||
		table_was_cleared(&rerun->writes, table))
		return;

	outcome = insert_second_run(deploy->model, deploy->step, change, &reason);
	if (outcome == INSERT_FAILS && source->conditions == NIL &&
		source->handled == NIL && source->loop == LOOP_NONE)
		add_failure(deploy, rerun, change, NULL);
	else if (outcome == INSERT_DOUBLES)
	{
		Finding *finding =
			report(deploy, current_site(deploy), RULE_REPEATED_INSERT,
				   fix_repeated_write(deploy, change),
				   "A second run inserts the same rows into %s again. %s",
				   object_sql_name(change->object), reason);

		lower_if_run_once(finding, current_site(deploy));
		set_written(deploy, finding, change->object->name, NULL);
		add_repeat(deploy, rerun, change->object,
				   insert_later_writes(
					   &rerun->writes, deploy, table,
					   IsA(insert, InsertStmt) ? insert->selectStmt : NULL),
				   finding);
	}
}

/*
 * Is the object created as a part of a new table or column?  Then a second run
 * skips it or fails along with its owner, and cannot add a copy.
 */
static bool
comes_with_owner(const Step *step, const Change *change)
{
	foreach_ptr (Change, other, step->changes)
		if (other->kind == CHANGE_CREATE &&
			(other->object == change->object->owner ||
			 (other->object->kind == OBJECT_COLUMN &&
			  IsA(other->node, ColumnDef) &&
			  list_member_ptr(((ColumnDef *) other->node)->constraints,
							  change->node))))
			return true;
	return false;
}

/* Can a table have any number of these?  Not of a primary key or NOT NULL. */
static bool
piles_up(const Object *object)
{
	ConstrType type;

	if (object->kind != OBJECT_TABCONSTRAINT &&
		object->kind != OBJECT_DOMCONSTRAINT)
		return object->kind == OBJECT_INDEX;
	type = ((const TableConstraint *) object)->type;
	return type != CONSTR_PRIMARY && type != CONSTR_NOTNULL;
}

/*
 * Report an index or a constraint with no name, of which a second run adds a
 * copy.
 */
static void
check_unnamed(Deploy *deploy, Rerun *rerun, const Change *change)
{
	const Object *object = change->object;

	/* A constraint's index is covered by the finding for the constraint. */
	if (!piles_up(object) ||
		(object->kind == OBJECT_INDEX && !IsA(change->node, IndexStmt)) ||
		deploy->step->source->conditions != NIL ||
		object_starts_empty(&rerun->names, object) ||
		comes_with_owner(deploy->step, change))
		return;

	add_repeat(deploy, rerun, object, NIL,
			   report(deploy, current_site(deploy), RULE_UNNAMED_OBJECT,
					  fix_unnamed(deploy, change),
					  "This %s on %s has no name, so a second run adds a copy "
					  "beside %s.",
					  object_noun(object), object_sql_name(object->owner),
					  quote_identifier(object->name)));
}

/*
 * Return an argument of idemkey.insert(), given by name or by position.  NULL
 * for a call of any other function.
 */
static Node *
insert_argument(const FuncCall *call, const char *name, int position)
{
	ListCell *cell;

	if (list_length(call->funcname) != 2 ||
		strcmp(strVal(linitial(call->funcname)), "idemkey") != 0 ||
		strcmp(strVal(lsecond(call->funcname)), "insert") != 0)
		return NULL;

	foreach (cell, call->args)
	{
		NamedArgExpr *named = lfirst(cell);

		if (IsA(named, NamedArgExpr) && strcmp(named->name, name) == 0)
			return (Node *) named->arg;
		if (!IsA(named, NamedArgExpr) &&
			foreach_current_index(cell) == position)
			return lfirst(cell);
	}
	return NULL;
}

/* Is a key computed from a generator or from the clock? */
static bool
is_new_each_time(Node *key)
{
	foreach_ptr (Node, node, clause_collect(key, T_FuncCall))
		if (word_among(clause_function(node),
					   "generate gen_random_uuid nextval random uuidv4 uuidv7 "
					   "uuid_generate_v1 uuid_generate_v4"))
			return true;
	return clause_reads_clock(key);
}

/* Report each call of idemkey.insert() whose key differs in a second run. */
static void
check_keyed_inserts(Deploy *deploy, Rerun *rerun, Node *select)
{
	foreach_ptr (FuncCall, call, clause_collect(select, T_FuncCall))
	{
		List *table;
		Finding *finding;

		if (!is_new_each_time(insert_argument(call, "key", 1)))
			continue;

		finding = report(deploy, current_site(deploy), RULE_REPEATED_INSERT,
						 "-- Give idemkey.insert() a constant key.",
						 "A second run calls idemkey.insert() with "
						 "another key, and so inserts the row again.");
		table = dotted_name(insert_argument(call, "target", 0));
		if (table != NIL)
			set_written(deploy, finding, strVal(llast(table)), NULL);
		add_repeat(deploy, rerun, NULL, NIL, finding);
	}
}

/* Report a change that a second run is sure to repeat. */
static void
check_change(Deploy *deploy, Rerun *rerun, const Change *change)
{
	foreach_ptr (Update, update,
				 step_updates(deploy->model, deploy->step, change))
	{
		check_update(deploy, rerun, change, update, SURELY);
		check_renumbering(deploy, rerun, change, update);
	}

	if (change->kind == CHANGE_INSERT)
		check_insert(deploy, rerun, change);
	else if (change->kind == CHANGE_CREATE && change->unnamed)
		check_unnamed(deploy, rerun, change);
}

/*
 * Report what a second run of the step repeats.  A doubtful update comes last,
 * and only if there is nothing else, since its finding would hide the others.
 */
static void
check_repeats(Deploy *deploy, Rerun *rerun, const Step *step)
{
	int earlier = list_length(rerun->repeats);

	foreach_ptr (Change, change, step->changes)
		check_change(deploy, rerun, change);
	if (step->source->tree && IsA(step->source->tree, SelectStmt))
		check_keyed_inserts(deploy, rerun, step->source->tree);
	if (list_length(rerun->repeats) > earlier)
		return;

	foreach_ptr (Change, change, step->changes)
		foreach_ptr (Update, update, step_updates(deploy->model, step, change))
			check_update(deploy, rerun, change, update, PERHAPS);
}

/*
 * At a commit, withdraw the findings that this transaction's later writes make
 * safe, and remember its first Failure for partial-rerun.
 */
static void
end_transaction(Rerun *rerun)
{
	ListCell *cell;

	for_each_from (cell, rerun->repeats, rerun->first_repeat)
	{
		RepeatedChange *repeat = lfirst(cell);

		repeat->finding->withdrawn = any_later_write_came(repeat->later_writes);
	}
	if (rerun->committed == NULL)
		rerun->committed = first_recurring(rerun, rerun->first_failure);

	rerun->transaction++;
	rerun->first_repeat = list_length(rerun->repeats);
	rerun->first_failure = list_length(rerun->failures);
}

/*
 * Does the statement do any work?  A crash before SET, SHOW or transaction
 * control leaves nothing undone.
 */
static bool
does_work(const SourceStatement *source)
{
	return source->kind == SOURCE_STATEMENT &&
		   !IsA(source->tree, VariableSetStmt) &&
		   !IsA(source->tree, VariableShowStmt) &&
		   !IsA(source->tree, TransactionStmt);
}

static void
report_partial(Deploy *deploy, const Failure *failure)
{
	report(deploy, failure->site, RULE_PARTIAL_RERUN, failure->fix,
		   "This step is committed before line %d runs. After a crash from "
		   "there on, the next run fails here, since %s, and never finishes "
		   "the file.",
		   deploy->step->source->place.line,
		   failure->conflict
			   ? failure->conflict->what
			   : psprintf("%s already has a row with that key",
						  object_describe(&failure->table->object)))
		->is_minor = failure->site->migration->script.runner->stops_after_crash;
}

/*
 * Withdraw the findings that a Failure or a drop makes harmless, and start
 * afresh.
 */
static void
rerun_end_file(Deploy *deploy, void *state)
{
	Rerun *rerun = state;
	Failure *failure = first_recurring(rerun, 0);

	end_transaction(rerun);
	foreach_ptr (RepeatedChange, repeat, rerun->repeats)
		if ((failure && failure->transaction <= repeat->transaction) ||
			(repeat->object && repeat->object->dropped))
			repeat->finding->withdrawn = true;
	if (rerun->writes.block_context)
		MemoryContextDelete(rerun->writes.block_context);
	*rerun = (Rerun){0};
}

static void
rerun_step(Deploy *deploy, const Step *step, void *state)
{
	Rerun *rerun = state;

	/* If the runner records each part that it commits, treat that as a file. */
	if (step->source->by_runner &&
		deploy->migration->script.runner->transaction_per_section)
		rerun_end_file(deploy, rerun);
	else if (step->begins)
		end_transaction(rerun);
	if (rerun->committed && does_work(step->source))
	{
		report_partial(deploy, rerun->committed);
		rerun->committed = NULL;
	}

	writes_begin_step(&rerun->writes, step);
	foreach_ptr (NameConflict, name_conflict,
				 names_apply(&rerun->names, deploy))
		add_failure(deploy, rerun, name_conflict->change, name_conflict);
	check_repeats(deploy, rerun, step);
	writes_end_step(&rerun->writes, deploy);
}

const Detector rerun_detector = {
	.state_size = sizeof(Rerun),
	.step = rerun_step,
	.end_file = rerun_end_file,
};
