/*
 * data_loss.c
 *		data-loss and sequence-restart: tables emptied, and ids reused.
 */
#include "postgres.h"

#include <math.h>

#include "commands/defrem.h"

#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"
#include "lint/rules/detectors.h"

/* Report a TRUNCATE or a DELETE that loses every row of its table. */
static void
check_emptying(Deploy *deploy, const Change *change)
{
	const Table *table = (Table *) change->object;

	if (!empties_table(deploy->step, change))
		return;

	report(deploy, current_site(deploy), RULE_DATA_LOSS,
		   "-- Use DELETE, with a WHERE clause that names the rows that are "
		   "meant.\n-- If all of them are, say why in a comment that ignores "
		   "data-loss.",
		   "This removes every row of %s%s, including those written since the "
		   "migration was.",
		   object_sql_name(change->object),
		   table_size(table).rows > 0
			   ? psprintf(" (about %.0f)", table_size(table).rows)
			   : "");
}

/* Return the number after RESTART WITH, or NULL. */
static const char *
restart_value(Node *node)
{
	List *options = NIL;

	if (IsA(node, DefElem))
		options = list_make1(node);
	else if (IsA(node, AlterSeqStmt))
		options = ((AlterSeqStmt *) node)->options;
	else if (IsA(node, AlterTableCmd))
		options = (List *) ((AlterTableCmd *) node)->def;

	foreach_ptr (DefElem, option, options)
		if (strcmp(option->defname, "restart") == 0 && option->arg)
			return defGetString(option);
	return NULL;
}

/* The model does not know which way a sequence counts, so this is advice. */
static const char *
fix_restart(const char *value)
{
	if (value == NULL || strtod(value, NULL) <= 1)
		return "-- Leave the sequence as it is: a gap in the ids does no harm.";
	return "-- Move it only forward: call setval() with the greater of this value and its nextval().";
}

/* Report a sequence that is set to a fixed position. */
static void
check_restart(Deploy *deploy, const Change *change)
{
	FuncCall *call = (FuncCall *) change->node;
	const char *value = restart_value(change->node);

	/* setval() to a computed value, such as max(id), is taken to be safe. */
	if (IsA(call, FuncCall))
	{
		if (list_length(call->args) < 2 ||
			!isfinite(clause_number(lsecond(call->args))))
			return;
		value = constant_text(lsecond(call->args));
	}

	report(deploy, current_site(deploy), RULE_SEQUENCE_RESTART,
		   fix_restart(value),
		   "This sets %s%s to %s, wherever it has got to. The ids that it has "
		   "given out since then are given out again.",
		   change->object->kind == OBJECT_COLUMN ? "the sequence of " : "",
		   object_describe(change->object), value ? value : "its start");
}

/*
 * The model knows neither owners nor databases, and cannot list what is lost.
 */
static void
check_wholesale_drop(Deploy *deploy, const Node *tree)
{
	if (IsA(tree, DropOwnedStmt))
		report(
			deploy, current_site(deploy), RULE_DATA_LOSS,
			"-- Use REASSIGN OWNED first, so that this only revokes privileges.",
			"This drops every table and other object that the role owns.");
	else if (IsA(tree, DropdbStmt))
		report(
			deploy, current_site(deploy), RULE_DATA_LOSS,
			"-- If that is meant, say why in a comment that ignores data-loss.",
			"This drops a whole database.");
}

static void
data_loss_step(Deploy *deploy, const Step *step, void *state)
{
	bool *has_reassigned = state;
	const Node *tree = step->source->tree;

	if (step->source->kind != SOURCE_STATEMENT)
		return;
	*has_reassigned |= IsA(tree, ReassignOwnedStmt);
	if (!*has_reassigned || !IsA(tree, DropOwnedStmt))
		check_wholesale_drop(deploy, tree);

	foreach_ptr (Change, change, step->changes)
	{
		if (object_is_new(deploy->model, change->object))
			continue;
		if (change->kind == CHANGE_TRUNCATE || change->kind == CHANGE_DELETE)
			check_emptying(deploy, change);
		else if (change->kind == CHANGE_RESTART)
			check_restart(deploy, change);
	}
}

const Detector data_loss_detector = {sizeof(bool), data_loss_step};
