/*
 * enum_value_too_early.c
 *		enum-value-too-early: an enum label used by the transaction that added
 *		it.
 *
 * From PostgreSQL 17 that is allowed if the transaction also created the type.
 * We report it anyway, since the server that lints need not be the one that
 * runs the migration.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/query/typed_literals.h"
#include "lint/rules/detectors.h"

typedef struct NewLabel
{
	char label[NAMEDATALEN]; /* the hash key */
	const Object *type;
	const Script *script; /* these two: the statement that added it */
	int line;
	struct NewLabel *next; /* the same label of another type */
} NewLabel;

typedef struct LabelState
{
	HTAB *uncommitted; /* of NewLabels; NULL while there are none */
} LabelState;

typedef struct LabelSearch
{
	HTAB *uncommitted;
	const NewLabel *found;
	const char *unknown_column; /* set if we had to assume this column's type */
} LabelSearch;

static void
forget_labels(LabelState *state)
{
	hash_destroy(state->uncommitted);
	state->uncommitted = NULL;
}

/* Record a label that the open transaction has added. */
static void
remember_label(Deploy *deploy, LabelState *state, const Change *change)
{
	HASHCTL control = {.keysize = NAMEDATALEN,
					   .entrysize = sizeof(NewLabel),
					   .hcxt = deploy->context};
	NewLabel *entry;
	NewLabel *next = NULL;
	bool found;

	if (state->uncommitted == NULL)
		state->uncommitted =
			hash_create("uncommitted enum labels", 8, &control,
						HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);

	entry = hash_search(state->uncommitted, change->label, HASH_ENTER, &found);
	if (found)
	{
		next = arena_alloc(&deploy->arena, sizeof(NewLabel));
		*next = *entry;
	}
	entry->type = change->object;
	entry->script = &deploy->migration->script;
	entry->line = deploy->step->source->place.line;
	entry->next = next;
}

/*
 * Find an uncommitted label of the named type, or of any type if that is NULL.
 */
static const NewLabel *
find_label(HTAB *labels, const char *label, const char *type_name)
{
	const NewLabel *entry =
		labels ? hash_search(labels, label, HASH_FIND, NULL) : NULL;

	while (entry != NULL &&
		   (entry->type->dropped ||
			(type_name && strcmp(entry->type->name, type_name) != 0)))
		entry = entry->next;
	return entry;
}

/* Note a use of a label, preferring a certain one to one that we assume. */
static void
match_label(LabelSearch *search, const char *label, LiteralType type)
{
	const NewLabel *entry = find_label(search->uncommitted, label, type.name);

	if (entry != NULL && (search->found == NULL || search->unknown_column))
	{
		search->found = entry;
		search->unknown_column = type.unknown_column;
	}
}

/* Match a literal, and its elements if it is an array, against new labels. */
static void
visit_literal(const char *value, LiteralType type, void *search)
{
	char *rest;

	match_label(search, value, type);
	if (value[0] != '{' || type.name == NULL)
		return;
	for (const char *element = strtok_r(pstrdup(value), "{},\"", &rest);
		 element != NULL; element = strtok_r(NULL, "{},\"", &rest))
		match_label(search, element + strspn(element, " "), type);
}

/* Report a statement that has an uncommitted label among its literals. */
static void
check_uses(Deploy *deploy, const Step *step, HTAB *uncommitted)
{
	LabelSearch search = {uncommitted};
	const char *label;
	const char *type;
	Fix fix;

	visit_typed_literals(deploy->model, step->source->tree, visit_literal,
						 &search);
	if (search.found == NULL)
		return;

	label = quote_literal_cstr(search.found->label);
	type = object_sql_name(search.found->type);
	fix = fix_begin();
	fix_comment(&fix, "Use the label in a later %s.",
				later_transaction(&deploy->migration->script));
	report(
		deploy, current_site(deploy), RULE_ENUM_VALUE_TOO_EARLY, fix.text.data,
		"The label %s is added to type %s in the same transaction, at %s, so "
		"this fails with \"unsafe use of new value\".%s",
		label, type,
		describe_line(deploy, search.found->script, search.found->line),
		search.unknown_column
			? psprintf(" That assumes column %s is of that type.",
					   quote_identifier(search.unknown_column))
			: "");
}

/* Does the change add a label, or rename one that is still uncommitted? */
static bool
adds_label(const LabelState *state, const Change *change)
{
	return change->kind == CHANGE_ADD_LABEL ||
		   (change->kind == CHANGE_RENAME_LABEL &&
			find_label(state->uncommitted, change->old_name,
					   change->object->name));
}

/* Check a step's literals, and then record the labels that the step adds. */
static void
early_label_step(Deploy *deploy, const Step *step, void *arg)
{
	LabelState *state = arg;

	if (step->begins)
		forget_labels(state);
	if (state->uncommitted != NULL && step->source->kind == SOURCE_STATEMENT)
		check_uses(deploy, step, state->uncommitted);
	foreach_ptr (Change, change, step->changes)
		if (adds_label(state, change))
			remember_label(deploy, state, change);
}

const Detector enum_value_too_early_detector = {sizeof(LabelState),
												early_label_step};
