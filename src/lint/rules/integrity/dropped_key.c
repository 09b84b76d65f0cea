/*
 * dropped_key.c
 *		drop-constraint and changed-cascade: unique, primary and foreign keys
 *		that a deploy drops, drops with a column, or stops enforcing.
 *
 * We compare a dropped key with the keys that its table has when the deploy
 * ends, so it does not matter when the replacement was created, or under what
 * name.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/unique_keys.h"
#include "lint/query/clause.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

typedef struct DroppedKey
{
	const Object *object; /* a constraint, or an index that has none */
	List *columns;
	Site *site;
} DroppedKey;

typedef struct Keys
{
	List *dropped;
	Memo *added;  /* maps each new foreign key to its Site */
	Memo *names;  /* names of new indexes and constraints */
	Memo *tables; /* tables that have a new key */
} Keys;

/*
 * Does the name contain one of these words?  For a constraint or index that the
 * model lacks, the name is our only hint of whether it is a key.
 */
static bool
name_has(const Object *object, const char *words)
{
	char *name = asc_tolower(object->name, strlen(object->name));
	char *rest;

	for (char *word = strtok_r(name, "_0123456789", &rest); word;
		 word = strtok_r(NULL, "_0123456789", &rest))
		if (word_among(word, words))
			return true;
	return false;
}

/* Does the object's name suggest a foreign, primary or unique key? */
static bool
named_as_key(const Object *object)
{
	return name_has(object, "fk fkey foreign pk pkey uk uniq unique uq ux") ||
		   (name_has(object, "key") && !name_has(object, "idx index ix"));
}

/* Return a constraint's type.  A unique index counts as CONSTR_UNIQUE. */
static ConstrType
key_type(const Object *object)
{
	if (object->kind == OBJECT_INDEX)
		return ((const TableIndex *) object)->unique ? CONSTR_UNIQUE
													 : CONSTR_NULL;
	return ((const TableConstraint *) object)->type;
}

/* Return an index itself, or a constraint's index, which may be NULL. */
static const TableIndex *
key_index(const Object *object)
{
	return object->kind == OBJECT_INDEX
			   ? (const TableIndex *) object
			   : ((const TableConstraint *) object)->index;
}

/*
 * Is the object an enforced primary, unique or foreign key?  For an assumed
 * object, its name decides.
 */
static bool
is_key(const Object *object)
{
	ConstrType type;

	if (object->kind != OBJECT_INDEX && object->kind != OBJECT_TABCONSTRAINT)
		return false;
	if (object->assumed)
		return named_as_key(object) || (object->kind == OBJECT_TABCONSTRAINT &&
										object->owner->assumed &&
										!name_has(object, "check chk ck null"));
	if (object->kind == OBJECT_TABCONSTRAINT &&
		((const TableConstraint *) object)->unenforced)
		return false;
	type = key_type(object);
	return type == CONSTR_PRIMARY || type == CONSTR_UNIQUE ||
		   type == CONSTR_FOREIGN;
}

/* Is it DROP CONSTRAINT IF EXISTS, of one that a known table does not have? */
static bool
is_precaution(const Change *change)
{
	return change->object->assumed && !change->object->owner->assumed &&
		   IsA(change->node, AlterTableCmd) &&
		   ((AlterTableCmd *) change->node)->missing_ok;
}

/* Remember a dropped key and its columns, to be judged when the deploy ends. */
static void
note_drop(Deploy *deploy, Keys *keys, const Object *object)
{
	MemoryContext caller = MemoryContextSwitchTo(deploy->context);
	DroppedKey *key = palloc(sizeof(DroppedKey));

	*key = (DroppedKey){object, NIL, current_site(deploy)};
	if (key_index(object))
		key->columns = index_key_columns(key_index(object));
	else
		key->columns = ((const TableConstraint *) object)->columns;
	keys->dropped = lappend(keys->dropped, key);
	MemoryContextSwitchTo(caller);
}

/*
 * Return the owner under which we record a name.  An index has none, since DROP
 * INDEX does not name its table.
 */
static const Object *
name_owner(const Object *object)
{
	return object->kind == OBJECT_INDEX ? NULL : object->owner;
}

/*
 * Remember a new or renamed index or constraint, which may replace a dropped
 * key.
 */
static void
note_addition(Deploy *deploy, Keys *keys, Object *object)
{
	if (key_type(object) == CONSTR_FOREIGN)
		memo_set(&keys->added, deploy, object, "", current_site(deploy));

	/*
	 * A new table's constraints replace nothing.  Its indexes might, since an
	 * index's name is unique in the whole schema.
	 */
	if (object->kind != OBJECT_INDEX &&
		object_is_new(deploy->model, object->owner))
		return;
	memo_set(&keys->names, deploy, name_owner(object), object->name, object);
	if (is_key(object))
		memo_set(&keys->tables, deploy, object->owner, "", object);
}

static void
dropped_key_step(Deploy *deploy, const Step *step, void *state)
{
	Keys *keys = state;

	foreach_ptr (Change, change, step->changes)
	{
		Object *object = change->object;

		foreach_ptr (const Object, other, change->along)
			if (is_key(other) && !object_is_new(deploy->model, other))
				note_drop(deploy, keys, other);

		if (((change->kind == CHANGE_DROP && is_key(object) &&
			  !is_precaution(change)) ||
			 change->kind == CHANGE_UNENFORCE) &&
			!object_is_new(deploy->model, object))
			note_drop(deploy, keys, object);
		else if ((change->kind == CHANGE_CREATE ||
				  change->kind == CHANGE_RENAME) &&
				 (object->kind == OBJECT_INDEX ||
				  object->kind == OBJECT_TABCONSTRAINT))
			note_addition(deploy, keys, object);
	}
}

static bool
any_dropped(List *objects)
{
	foreach_ptr (Object, object, objects)
		if (object && object->dropped)
			return true;
	return false;
}

/*
 * Replace each dropped column by the one that has its name now.  Returns NIL if
 * one is gone for good, since the key then has nothing left to keep.
 */
static List *
current_columns(Model *model, const List *columns)
{
	List *current = NIL;

	foreach_ptr (Object, column, columns)
	{
		if (column->dropped)
			column = find_namesake(model, column, column->owner, column->name);
		if (column == NULL)
			return NIL;
		current = lappend(current, column);
	}
	return current;
}

/* Is "part" a subset of "whole", and not empty? */
static bool
is_subset(List *part, List *whole)
{
	return part != NIL && list_difference_ptr(part, whole) == NIL;
}

static void
report_drop(Deploy *deploy, const DroppedKey *key, const char *harm)
{
	Fix fix = fix_begin();

	fix_comment(&fix,
				"Keep %s, or add its replacement in this deploy or an "
				"earlier one.",
				quote_identifier(key->object->name));
	fix_comment(&fix, "If nothing relies on it any more, say why in a comment "
					  "that ignores drop-constraint.");
	report(deploy, key->site, RULE_DROP_CONSTRAINT, fix.text.data,
		   "This %s %s, and nothing replaces it. %s",
		   key->object->dropped ? "drops" : "stops enforcing",
		   object_describe(key->object), harm);
}

/*
 * Check a dropped key whose definition we do not know.  Any key that the deploy
 * adds to the table may be its replacement.
 */
static void
judge_assumed(Deploy *deploy, const Keys *keys, const DroppedKey *key)
{
	const Object *object = key->object;

	if (memo_find(keys->names, name_owner(object), object->name) ||
		memo_find(keys->tables, object->owner, ""))
		return;

	report_drop(
		deploy, key,
		"Its definition is not known, so it is assumed to be a key that "
		"keeps out duplicates or orphans.");
}

/*
 * Check a dropped unique or primary key.  A key on the same or fewer columns
 * replaces it.  One on more columns is weaker, and is accepted only in a
 * contract file.
 */
static void
judge_unique(Deploy *deploy, const DroppedKey *key, const Table *table)
{
	const TableIndex *old = key_index(key->object);
	const TableIndex *weaker = NULL;
	const char *columns =
		psprintf(old && old->has_expressions ? "key over (%s)" : "(%s)",
				 column_names(key->columns));

	if (key_type(key->object) == CONSTR_PRIMARY && table_primary_key(table))
		return;

	foreach_ptr (TableIndex, index, table_unique_indexes(table))
	{
		List *own = index_key_columns(index);

		if (is_subset(own, key->columns) &&
			(!index->partial || (old && old->partial)))
			return;
		if (is_subset(key->columns, own))
			weaker = index;
	}

	if (weaker == NULL)
		report_drop(deploy, key,
					psprintf("Rows with the same %s get in unnoticed, and ON "
							 "CONFLICT on that key fails.",
							 columns));
	else if (key->site->migration->script.phase != PHASE_CONTRACT)
		report(deploy, key->site, RULE_DROP_CONSTRAINT,
			   "-- Once no running code relies on the old key, drop it in a "
			   "file that\n-- declares the contract phase.",
			   "This drops %s, and %s is weaker. Rows with the same %s can "
			   "now get in, and ON CONFLICT on the old key fails.",
			   object_describe(key->object),
			   quote_identifier(weaker->object.name), columns);
}

static const char *
action_sql(char action)
{
	switch (action)
	{
		case FKCONSTR_ACTION_RESTRICT:
			return "RESTRICT";
		case FKCONSTR_ACTION_CASCADE:
			return "CASCADE";
		case FKCONSTR_ACTION_SETNULL:
			return "SET NULL";
		case FKCONSTR_ACTION_SETDEFAULT:
			return "SET DEFAULT";
		default:
			return "NO ACTION";
	}
}

/*
 * Describe a foreign key's action.  RESTRICT and NO ACTION get the same text,
 * since they differ only in when they raise the error.
 */
static const char *
action_words(char action, bool on_delete)
{
	switch (action)
	{
		case FKCONSTR_ACTION_CASCADE:
			return on_delete ? "deletes the rows that refer to it"
							 : "changes the rows that refer to it";
		case FKCONSTR_ACTION_SETNULL:
			return "sets the references to it to null";
		case FKCONSTR_ACTION_SETDEFAULT:
			return "sets the references to it to their default";
		default:
			return "fails while rows refer to it";
	}
}

/*
 * Do two foreign key actions have the same effect?  RESTRICT and NO ACTION do.
 */
static bool
same_action(char a, char b)
{
	return strcmp(action_words(a, true), action_words(b, true)) == 0;
}

/* Report changed-cascade for a foreign key and its replacement. */
static void
report_action(Deploy *deploy, Site *site, const TableConstraint *old,
			  const TableConstraint *newer)
{
	bool on_delete = !same_action(old->on_delete, newer->on_delete);
	char before = on_delete ? old->on_delete : old->on_update;
	char after = on_delete ? newer->on_delete : newer->on_update;

	report(
		deploy, site, RULE_CHANGED_CASCADE,
		psprintf(
			"-- Keep ON %s %s.  If the code expects the new action, say so in a comment that ignores changed-cascade.",
			on_delete ? "DELETE" : "UPDATE", action_sql(before)),
		"The foreign key on %s (%s) changes from ON %s %s to %s. %s of %s "
		"now %s.",
		object_sql_name(old->object.owner), column_names(old->columns),
		on_delete ? "DELETE" : "UPDATE", action_sql(before), action_sql(after),
		on_delete ? "Deleting a row" : "Changing the key of a row",
		object_sql_name(&newer->referenced->object),
		action_words(after, on_delete));
}

/*
 * Does one foreign key replace another?  It must cover the old one's columns.
 * It may reference a different table only if it has no further columns.
 */
static bool
replaces_foreign(const TableConstraint *newer, const DroppedKey *key)
{
	return newer->type == CONSTR_FOREIGN && !newer->unenforced &&
		   is_subset(key->columns, newer->columns) &&
		   (newer->referenced ==
				((const TableConstraint *) key->object)->referenced ||
			is_subset(newer->columns, key->columns));
}

/*
 * Report a dropped foreign key that has no replacement, or one with another
 * action.
 */
static void
judge_foreign(Deploy *deploy, const Keys *keys, const DroppedKey *key)
{
	const TableConstraint *old = (const TableConstraint *) key->object;
	const TableConstraint *changed = NULL;
	Site *site;

	if (old->referenced == NULL || old->referenced->object.dropped ||
		any_dropped(old->referenced_columns))
		return;

	foreach_object (TableConstraint, other, old->object.owner->parts,
					OBJECT_TABCONSTRAINT)
	{
		if (!replaces_foreign(other, key))
			continue;
		if (same_action(old->on_delete, other->on_delete) &&
			same_action(old->on_update, other->on_update))
			return;
		changed = other;
	}

	site = memo_find(keys->added, changed, "");
	if (changed)
		report_action(deploy, site ? site : key->site, old, changed);
	else
		report_drop(deploy, key,
					psprintf("Rows whose (%s) is not in %s get in unnoticed.",
							 column_names(old->columns),
							 object_sql_name(&old->referenced->object)));
}

static void
dropped_key_end_deploy(Deploy *deploy, void *state)
{
	Keys *keys = state;

	foreach_ptr (DroppedKey, key, keys->dropped)
	{
		bool had_columns = key->columns != NIL;

		key->columns = current_columns(deploy->model, key->columns);
		if (key->object->owner->dropped || (had_columns && key->columns == NIL))
			continue;
		if (key->object->assumed)
			judge_assumed(deploy, keys, key);
		else if (key_type(key->object) == CONSTR_FOREIGN)
			judge_foreign(deploy, keys, key);
		else
			judge_unique(deploy, key, object_table(key->object));
	}
}

const Detector dropped_key_detector = {
	.state_size = sizeof(Keys),
	.step = dropped_key_step,
	.end_deploy = dropped_key_end_deploy,
};
