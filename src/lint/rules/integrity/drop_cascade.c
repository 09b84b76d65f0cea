/*
 * drop_cascade.c
 *		drop-cascade: what CASCADE removes besides the object that is named.
 *
 * A migration often drops a view with everything built on it, and then creates
 * it all again.  So we work out what was lost only when the deploy ends.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/recipe.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/* A message names this many objects, and counts the rest. */
#define MOST_NAMED 8

typedef struct Cascade
{
	const Object *object;
	bool truncates;
	List *cascaded;
	Site *site;
} Cascade;

/* Remember each CASCADE that reaches other objects, or may do so. */
static void
cascade_step(Deploy *deploy, const Step *step, void *state)
{
	List **cascades = state;

	foreach_ptr (Change, change, step->changes)
	{
		MemoryContext caller;
		Cascade *cascade;

		if (!change->cascade ||
			(change->cascaded == NIL && !change->object->assumed))
			continue;

		caller = MemoryContextSwitchTo(deploy->context);
		cascade = palloc(sizeof(Cascade));
		*cascade = (Cascade){change->object, change->kind == CHANGE_TRUNCATE,
							 list_copy(change->cascaded), current_site(deploy)};
		*cascades = lappend(*cascades, cascade);
		MemoryContextSwitchTo(caller);
	}
}

/* Return the object, or if it was dropped, its replacement or NULL. */
static const Object *
successor(Model *model, const Object *object)
{
	const Object *owner;

	check_stack_depth();
	if (!object->dropped)
		return object;
	owner = object->owner ? successor(model, object->owner) : NULL;
	if (object->owner && owner == NULL)
		return NULL;
	return find_namesake(model, object, owner, object->name);
}

/*
 * Does the deploy end without an object that a CASCADE reached, or without its
 * rows?
 */
static bool
is_lost(Model *model, const Cascade *cascade, const Object *object)
{
	if (object_is_new(model, object))
		return false;
	if (cascade->truncates)
		return !object->dropped;

	/* Do not list the parts of a table that is itself gone. */
	if (object->owner && object->owner->kind != OBJECT_SCHEMA &&
		successor(model, object->owner) == NULL)
		return false;

	/* A table or column that is created again has still lost its data. */
	return object->kind == OBJECT_TABLE || object->kind == OBJECT_COLUMN ||
		   successor(model, object) == NULL;
}

/* Describe objects as "a, b and c", naming only the first few. */
static const char *
listing(List *objects)
{
	int count = list_length(objects);
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < Min(count, MOST_NAMED); i++)
	{
		if (i > 0)
			appendStringInfoString(&text, i == count - 1 ? " and " : ", ");
		appendStringInfoString(&text, object_describe(list_nth(objects, i)));
	}
	if (count > MOST_NAMED)
		appendStringInfo(&text, " and %d more", count - MOST_NAMED);
	return text.data;
}

/* Write the statement that drops one object, without CASCADE. */
static const char *
drop_sql(const Object *object)
{
	const char *name = quote_identifier(object->name ? object->name : "");
	const char *keyword = recipe_keyword(object);

	switch (object->kind)
	{
		case OBJECT_COLUMN:
		case OBJECT_TABCONSTRAINT:
		case OBJECT_DOMCONSTRAINT:
			return psprintf(
				"ALTER %s %s DROP %s %s",
				object->kind == OBJECT_DOMCONSTRAINT ? "DOMAIN" : "TABLE",
				object_sql_name(object->owner),
				object->kind == OBJECT_COLUMN ? "COLUMN" : "CONSTRAINT", name);
		case OBJECT_DEFAULT:
			return psprintf("ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT",
							object_sql_name(object->owner->owner),
							quote_identifier(object->owner->name));
		case OBJECT_TRIGGER:
		case OBJECT_POLICY:
		case OBJECT_RULE:
			return psprintf("DROP %s %s ON %s", keyword, name,
							object_sql_name(object->owner));
		case OBJECT_FUNCTION:
		case OBJECT_PROCEDURE:
		case OBJECT_AGGREGATE:
			return psprintf("DROP ROUTINE %s%s", object_sql_name(object),
							((const Routine *) object)->arguments);
		default:
			return psprintf("DROP %s %s", keyword, object_sql_name(object));
	}
}

typedef struct DropOrder
{
	Fix fix;
	Memo *members; /* the objects that need a statement */
	Memo *visited;
} DropOrder;

/* Add the DROP for an object, after those for everything that depends on it. */
static void
add_drop(DropOrder *order, const Object *object)
{
	check_stack_depth();
	if (!object->dropped || memo_find(order->visited, object, ""))
		return;
	memo_enter(&order->visited, CurrentMemoryContext, object, "", 1);

	foreach_ptr (Object, each, list_concat_copy(object->users, object->parts))
		add_drop(order, each);
	if (memo_find(order->members, object, ""))
		fix_sql(&order->fix, "%s;", drop_sql(object));
}

/* Write a fix that drops each dependent by name, and then the object. */
static const char *
fix_drop(const Cascade *cascade)
{
	DropOrder order = {fix_begin()};
	List *objects = lappend(list_copy(cascade->cascaded),
							unconstify(Object *, cascade->object));
	ListCell *cell;

	fix_comment(&order.fix, "Without CASCADE, the drop fails if production has "
							"anything more.");
	fix_comment(&order.fix, "idemkey: phase contract");
	recipe_recovery(&order.fix, "what is dropped");
	foreach (cell, objects)
		memo_enter(&order.members, CurrentMemoryContext, lfirst(cell), "", 1);
	foreach_ptr (Object, object, objects)
		add_drop(&order, object);
	return order.fix.text.data;
}

/* Report a CASCADE that loses something, or whose reach is not known. */
static void
judge_cascade(Deploy *deploy, const Cascade *cascade)
{
	const char *object = object_describe(cascade->object);
	const char *verb = cascade->truncates ? "empties" : "drops";
	List *lost = NIL;

	foreach_ptr (Object, each, cascade->cascaded)
		if (is_lost(deploy->model, cascade, each))
			lost = lappend(lost, each);

	if (lost != NIL)
		report(deploy, cascade->site, RULE_DROP_CASCADE,
			   cascade->truncates ? NULL : fix_drop(cascade),
			   "Along with %s, CASCADE %s %s.", object, verb, listing(lost));
	else if (cascade->object->assumed &&
			 !object_is_new(deploy->model, cascade->object))
		report(deploy, cascade->site, RULE_DROP_CASCADE,
			   "-- Leave CASCADE out. The server then refuses, and lists what "
			   "depends on it.",
			   "CASCADE also %s whatever depends on %s. Its definition is not "
			   "known, so the linter cannot tell what that is.",
			   verb, object);
}

static void
cascade_end_deploy(Deploy *deploy, void *state)
{
	foreach_ptr (Cascade, cascade, *(List **) state)
		judge_cascade(deploy, cascade);
}

const Detector drop_cascade_detector = {
	.state_size = sizeof(List *),
	.step = cascade_step,
	.end_deploy = cascade_end_deploy,
};
