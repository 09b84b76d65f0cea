/*
 * removed_objects.c
 *		Dropped and renamed objects, whose names old code no longer finds.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lint/ddl/user_type.h"
#include "lint/fix/recipe.h"
#include "lint/fix/replace_column.h"
#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/rules/compatibility/compatibility.h"

/*
 * Return a quoted list of the labels that an enum's replacement lacks, or NULL.
 */
static const char *
labels_lost(const Object *old, const Object *successor)
{
	StringInfoData lost;
	ListCell *cell;

	if (old->kind != OBJECT_TYPE || successor->kind != OBJECT_TYPE)
		return NULL;

	initStringInfo(&lost);
	foreach (cell, ((const UserType *) old)->labels)
	{
		CHECK_FOR_INTERRUPTS();
		if (!enum_has((const UserType *) successor, lfirst(cell)))
			appendStringInfo(&lost, "%s%s", lost.len > 0 ? ", " : "",
							 quote_literal_cstr(lfirst(cell)));
	}
	return lost.len > 0 ? lost.data : NULL;
}

/* Return the rule for dropping or renaming this kind of object. */
static RuleId
rule_for(const Object *object)
{
	switch (object->kind)
	{
		case OBJECT_COLUMN:
			return object->dropped ? RULE_DROP_COLUMN : RULE_RENAME_COLUMN;
		case OBJECT_TABLE:
		case OBJECT_FOREIGN_TABLE:
			return object->dropped ? RULE_DROP_TABLE : RULE_RENAME_TABLE;
		default:
			return object->dropped ? RULE_DROP_OBJECT : RULE_RENAME_OBJECT;
	}
}

/* Was the name removed by a file that declares the contract phase? */
static bool
in_contract(const RemovedName *removed)
{
	return removed->site->migration->script.phase == PHASE_CONTRACT;
}

/* Return ", under its new name X" if the deploy renamed the object, or "". */
static const char *
new_name(const RemovedName *removed, const Object *as_found)
{
	if (strcmp(removed->object->name, as_found->name) == 0)
		return "";
	return psprintf(", under its new name %s",
					quote_identifier(removed->object->name));
}

/* Report the drops of one statement as one finding. */
static void
report_drops(Deploy *deploy, const List *removed_names)
{
	const RemovedName *first = linitial(removed_names);
	bool several = list_length(removed_names) > 1;
	RuleId rule = rule_for(first->object);
	List *objects = NIL;
	Fix fix = fix_begin();

	foreach_ptr (RemovedName, removed, removed_names)
		objects = lappend(objects, removed_name_as_found(removed));
	fix_comment(
		&fix,
		"First deploy code that does not use %s.  Then, in a later deploy:",
		several ? "them" : "it");
	recipe_drop(&fix, objects);

	report(
		deploy, first->site, rule, fix.text.data,
		"This drops %s%s. Code that is still running fails where it uses %s%s.",
		removed_names_describe(removed_names),
		several ? "" : new_name(first, linitial(objects)),
		several ? "them" : "it",
		rule == RULE_DROP_OBJECT ? "" : ", and the data is gone");
}

/*
 * Propose a view under a renamed table's old name.  A simple view is updatable,
 * so old code can write through it too.
 */
static void
propose_view(Fix *fix, const Object *old, const Object *relation)
{
	const char *keyword = recipe_keyword(relation);
	Object view = *old;
	Object moved = *old;

	view.kind = OBJECT_VIEW;
	moved.owner = relation->owner;

	fix_deploy(fix, "keep the old name as a view, in the same transaction");
	fix_comment(fix, "idemkey: phase expand");
	if (old->owner != relation->owner)
		fix_sql(fix, "ALTER %s %s SET SCHEMA %s;", keyword,
				object_sql_name(old), object_sql_name(relation->owner));
	if (strcmp(old->name, relation->name) != 0)
		fix_sql(fix, "ALTER %s %s RENAME TO %s;", keyword,
				object_sql_name(&moved), quote_identifier(relation->name));
	fix_sql(fix, "CREATE VIEW %s AS SELECT * FROM %s;", object_sql_name(old),
			object_sql_name(relation));
	fix_comment(
		fix,
		"Grant on the view what old code needs.  Row security is checked as the view's owner unless it has security_invoker.");

	fix_deploy(fix, "once no running code uses the old name");
	recipe_drop(fix, list_make1(&view));
}

/* Return the fix for a rename: a recipe if there is one, or else advice. */
static const char *
propose_rename(Model *model, const RemovedName *removed)
{
	const Object *object = removed->object;
	Object *old = removed_name_as_found(removed);
	Fix fix = fix_begin();

	if (object->kind == OBJECT_COLUMN && object->owner->kind == OBJECT_TABLE)
		return recipe_rename_column(model, &removed->site->migration->script,
									(const Column *) object, old->name);
	if (object->kind != OBJECT_COLUMN &&
		(const Object *) object_table(object) == object)
		propose_view(&fix, old, object);
	else
		fix_comment(
			&fix,
			"Create %s beside the old one, and move the code to it.  Then drop %s in a later contract file.",
			object_describe(object), full_sql_name(old));
	return fix.text.data;
}

static void
report_rename(Deploy *deploy, RemovedName *removed)
{
	report(
		deploy, removed->site, rule_for(removed->object),
		propose_rename(deploy->model, removed),
		"This %s %s to %s. Old code fails from then on, and new code fails until then.",
		removed->owner == removed->object->owner ? "renames" : "moves",
		removed_names_describe(list_make1(removed)),
		full_sql_name(removed->object));
}

/*
 * Is the object being renamed to a name that another has just lost?  That is
 * the last step of a change of type, in which the new column takes the old
 * one's name.  No code relies on its temporary name.
 */
static bool
takes_over(const RemovedNames *removed_names, const RemovedName *removed)
{
	const Object *object = removed->object;
	const RemovedName *other =
		removed_name_from(removed_names, object->owner, object->name);

	return other != NULL && other->object->kind == object->kind;
}

/*
 * Check the object that has taken a removed name.  We report an enum that has
 * lost labels, and two columns that have exchanged names.
 */
static void
judge_successor(Deploy *deploy, const RemovedNames *removed_names,
				RemovedName *removed, const Object *successor)
{
	const Object *object = removed->object;
	const char *lost = labels_lost(object, successor);
	const RemovedName *other = removed_name_of(removed_names, successor);

	if (lost != NULL && !in_contract(removed))
	{
		Fix fix = fix_begin();

		fix_comment(
			&fix,
			"Keep %s in the new type until no running code sends it and no row holds it.  Then replace the type in a file that begins:",
			lost);
		fix_comment(&fix, "idemkey: phase contract");
		report(
			deploy, removed->site, rule_for(object), fix.text.data,
			"Type %s is replaced by one without %s. Old code fails when it sends such a label.",
			object_sql_name(successor), lost);
	}
	else if (object->kind == OBJECT_COLUMN && !object->dropped &&
			 successor != object && other != NULL &&
			 removed_name_successor(removed_names, deploy->model, other) ==
				 object)
		report(
			deploy, removed->site, RULE_RENAME_COLUMN, NULL,
			"Columns %s and %s exchange names, so old code reads and writes each in place of the other.",
			full_sql_name(successor), full_sql_name(object));
}

/*
 * Check one RemovedName.  Returns true for a drop that should be reported,
 * since the caller reports a statement's drops together.  We report anything
 * else here.
 */
static bool
judge(Deploy *deploy, const RemovedNames *removed_names, RemovedName *removed)
{
	const Object *object = removed->object;
	const Object *successor;

	/* drop-cascade reports cascaded objects, and drop-table covers columns. */
	if (removed->cascaded || removed->imagined ||
		(object->kind == OBJECT_COLUMN && object->owner->dropped))
		return false;

	successor = removed_name_successor(removed_names, deploy->model, removed);
	if (successor != NULL)
		judge_successor(deploy, removed_names, removed, successor);
	else if (object->dropped)
		return !in_contract(removed);
	else if (!in_contract(removed) || !takes_over(removed_names, removed))
		report_rename(deploy, removed);
	return false;
}

/* Report the drops and renames of a deploy that break old code. */
void
report_removals(Deploy *deploy, const RemovedNames *removed_names)
{
	MemoryContext scratch = AllocSetContextCreate(
		deploy->context, "lint removal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *drops = NIL;
	ListCell *cell;

	foreach (cell, removed_names->list)
	{
		RemovedName *removed = lfirst(cell);
		ListCell *next = lnext(removed_names->list, cell);

		CHECK_FOR_INTERRUPTS();
		if (judge(deploy, removed_names, removed))
			drops = lappend(drops, removed);
		if (next != NULL &&
			((RemovedName *) lfirst(next))->site == removed->site)
			continue;

		if (drops != NIL)
			report_drops(deploy, drops);
		drops = NIL;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}
