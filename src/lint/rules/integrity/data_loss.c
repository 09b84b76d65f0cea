/*
 * data_loss.c
 *		data-loss and sequence-restart: tables emptied, and ids reused.
 */
#include "postgres.h"

#include <math.h>

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/model/describe.h"
#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/query/dml.h"
#include "lint/rules/checks.h"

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
		   table->rows > 0 ? psprintf(" (about %.0f)", table->rows) : "");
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

static const char *
fix_restart(const Object *object, const char *value)
{
	const char *sequence;

	if (value == NULL || strtod(value, NULL) <= 1)
		return "-- Leave the sequence as it is: a gap in the ids does no harm.";

	if (object->kind == OBJECT_COLUMN)
		sequence = psprintf("pg_get_serial_sequence(%s, %s)",
							quote_literal_cstr(object_sql_name(object->owner)),
							quote_literal_cstr(object->name));
	else
		sequence = quote_literal_cstr(object_sql_name(object));
	return psprintf("SELECT setval(%s, greatest(%s, nextval(%s)));", sequence,
					value, sequence);
}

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
		   fix_restart(change->object, value),
		   "This sets %s%s to %s, wherever it has got to. The ids that it has "
		   "given out since then are given out again.",
		   change->object->kind == OBJECT_COLUMN ? "the sequence of " : "",
		   object_describe(change->object), value ? value : "its start");
}

static void
data_loss_step(Deploy *deploy, const Step *step, void *state)
{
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

const Check data_loss_check = {.step = data_loss_step};
