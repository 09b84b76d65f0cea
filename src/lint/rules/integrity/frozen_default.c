/*
 * frozen_default.c
 *		frozen-default: a default such as 'now()', in quotes.
 *
 * The server converts a string literal to its type when it parses the default,
 * and stores the result.  A cast from text is different: it runs in each
 * insert.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/query/clause.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Built-in functions that read a literal argument as a date or a time */
#define TIME_FUNCTIONS "age date daterange timezone tsrange tstzrange"

typedef struct FrozenDefaults
{
	List *objects;	/* the columns and domains that have been reported */
	Memo *findings; /* the latest Finding of each */
} FrozenDefaults;

/* A search of one default for a frozen literal */
typedef struct FrozenSearch
{
	Model *model;
	const char *literal; /* the result */
} FrozenSearch;

/* The words that the server's date and time input takes from the clock */
static const struct
{
	const char *word;
	const char *expression;
} clock_words[] = {
	{"now", "now()"},
	{"today", "CURRENT_DATE"},
	{"tomorrow", "CURRENT_DATE + 1"},
	{"yesterday", "CURRENT_DATE - 1"},
};

/*
 * Return the expression for a clock word in a literal, or NULL.  If "alone" is
 * set, the word must be all that the literal says.
 */
static const char *
clock_expression(const char *literal, bool alone)
{
	const char *text = asc_tolower(literal, strlen(literal));

	if (alone && text[strspn(text, LETTERS " ()")] != '\0')
		return NULL;
	while (*(text += strcspn(text, LETTERS)) != '\0')
	{
		char *word = pnstrdup(text, strspn(text, LETTERS));
		bool is_last;

		text += strlen(word);
		is_last = strpbrk(text, LETTERS) == NULL;
		for (size_t i = 0; i < lengthof(clock_words); i++)
			if (strcmp(word, clock_words[i].word) == 0 && (is_last || !alone))
				return clock_words[i].expression;
		if (alone)
			break;
	}
	return NULL;
}

/* Is it a date or time type, or a domain, an array or a range of one? */
static bool
holds_times(ColumnType type)
{
	Oid oid;
	char category = TYPCATEGORY_INVALID;

	type = type_base(type);
	type.array = false;
	oid = type_base(type).builtin;
	if (type_is_range(oid))
		oid = get_range_subtype(oid);
	if (OidIsValid(oid))
		get_type_category_preferred(oid, &category, &(bool){false});
	return category == TYPCATEGORY_DATETIME;
}

/*
 * Given an expression that is read as a date or a time, is its value, or one of
 * the values that it chooses from, a literal with a clock word?
 */
static bool
gives_clock_word(Node *node, FrozenSearch *search)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_A_Const:
			search->literal = constant_text(node);
			return search->literal && clock_expression(search->literal, false);
		case T_CaseExpr:
			foreach_ptr (CaseWhen, arm, ((CaseExpr *) node)->args)
				if (gives_clock_word((Node *) arm->result, search))
					return true;
			return gives_clock_word((Node *) ((CaseExpr *) node)->defresult,
									search);
		case T_A_ArrayExpr:
		case T_CoalesceExpr:
		case T_List:
		case T_MinMaxExpr:
			return raw_expression_tree_walker(node, gives_clock_word, search);
		default:
			return false;
	}
}

/* Does a cast or a call anywhere in an expression convert a clock word? */
static bool
converts_clock_word(Node *node, FrozenSearch *search)
{
	/* Under a cast, a COALESCE or a CASE may be of type text. */
	foreach_ptr (TypeCast, cast, clause_collect(node, T_TypeCast))
		if ((IsA(cast->arg, A_Const) || IsA(cast->arg, A_ArrayExpr)) &&
			holds_times(type_from_name(search->model, cast->typeName, NULL)) &&
			gives_clock_word(cast->arg, search))
			return true;
	foreach_ptr (FuncCall, call, clause_collect(node, T_FuncCall))
		if (word_among(clause_function((Node *) call), TIME_FUNCTIONS) &&
			gives_clock_word((Node *) call->args, search))
			return true;
	return false;
}

/*
 * Return the expression that means what a whole default was meant to, or NULL.
 */
static const char *
live_default(Model *model, Node *value, ColumnType type)
{
	const char *expression;

	if (type.name != NULL && !holds_times(type))
		return NULL;
	if (IsA(value, TypeCast))
	{
		type = type_from_name(model, ((TypeCast *) value)->typeName, NULL);
		value = ((TypeCast *) value)->arg;
	}
	if (!IsA(value, A_Const) || constant_text(value) == NULL)
		return NULL;

	expression = clock_expression(constant_text(value), true);
	if (type_base(type).builtin == DATEOID && word_among(expression, "now()"))
		return "CURRENT_DATE";
	return expression;
}

/* Write the fix.  It is advice if "expression", the new default, is NULL. */
static const char *
fix_default(const Object *object, const char *expression)
{
	Fix fix = fix_begin();

	if (expression == NULL)
		return "-- Compute the value from now() or CURRENT_DATE, without quotes.";

	fix_comment(&fix,
				"Write %s, without quotes.  Or add this after the statement:",
				expression);
	if (object->kind == OBJECT_COLUMN)
		fix_sql(&fix, "ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s;",
				object_sql_name(object->owner), quote_identifier(object->name),
				expression);
	else
		fix_sql(&fix, "ALTER DOMAIN %s SET DEFAULT %s;",
				object_sql_name(object), expression);
	return fix.text.data;
}

/*
 * Report a column's or a domain's new default if it is frozen, or return NULL.
 */
static Finding *
check_default(Deploy *deploy, const Object *object, Node *value)
{
	ColumnType type = object->kind == OBJECT_COLUMN
						  ? ((const Column *) object)->type
						  : ((const UserType *) object)->base;
	FrozenSearch search = {deploy->model};
	const char *expression = live_default(deploy->model, value, type);
	bool is_sure = (holds_times(type) && gives_clock_word(value, &search)) ||
				   converts_clock_word(value, &search);
	Finding *finding;

	/* A bare 'now' is harmless if the unknown type turns out to be text. */
	if (!is_sure && !(expression && IsA(value, A_Const)))
		return NULL;

	finding = report(
		deploy, current_site(deploy), RULE_FROZEN_DEFAULT,
		fix_default(object, expression),
		"%s %s in the default of %s only once. Every later row gets a value "
		"that is fixed when the migration runs.",
		is_sure ? "The server reads"
				: "If the type is a date or a time, the server reads",
		quote_literal_cstr(is_sure ? search.literal : constant_text(value)),
		object_describe(object));
	finding->is_doubtful = !is_sure;
	return finding;
}

static Node *
default_clause(List *constraints)
{
	foreach_ptr (Constraint, clause, constraints)
		if (clause->contype == CONSTR_DEFAULT)
			return clause->raw_expr;
	return NULL;
}

/* Return the default that a change gives to a column or a domain, or NULL. */
static Node *
new_default(const Change *change)
{
	Node *node = change->node;

	if (change->kind == CHANGE_CREATE && IsA(node, ColumnDef))
		return default_clause(((ColumnDef *) node)->constraints);
	if (change->kind == CHANGE_CREATE && IsA(node, CreateDomainStmt))
		return default_clause(((CreateDomainStmt *) node)->constraints);
	if (change->kind != CHANGE_SET_DEFAULT)
		return NULL;
	if (IsA(node, AlterDomainStmt))
		return ((AlterDomainStmt *) node)->def;
	return ((AlterTableCmd *) node)->subtype == AT_ColumnDefault
			   ? ((AlterTableCmd *) node)->def
			   : NULL;
}

/* Judge each new default, and withdraw the finding for any that it replaces. */
static void
frozen_default_step(Deploy *deploy, const Step *step, void *arg)
{
	FrozenDefaults *state = arg;

	foreach_ptr (Change, change, step->changes)
	{
		Object *object = change->object;
		const Table *table = object_table(object);
		Node *value = new_default(change);
		Finding *replaced;
		Finding *finding;

		if (value == NULL ||
			(table && table->persistence == RELPERSISTENCE_TEMP))
			continue;

		replaced = memo_find(state->findings, object, "");
		if (replaced)
			replaced->withdrawn = true;

		finding = check_default(deploy, object, value);
		if (finding == NULL)
			continue;
		memo_set(&state->findings, deploy, object, "", finding);
		state->objects = memo_append(deploy, state->objects, object);
	}
}

/* Withdraw the findings for defaults that the deploy has dropped again. */
static void
frozen_default_end_deploy(Deploy *deploy, void *arg)
{
	FrozenDefaults *state = arg;

	foreach_ptr (Object, object, state->objects)
	{
		Finding *finding = memo_find(state->findings, object, "");
		const Term *value = object->kind == OBJECT_COLUMN
								? ((Column *) object)->default_value
								: ((UserType *) object)->default_value;

		finding->withdrawn |= object->dropped || value == NULL;
	}
}

const Detector frozen_default_detector = {
	.state_size = sizeof(FrozenDefaults),
	.step = frozen_default_step,
	.end_deploy = frozen_default_end_deploy,
};
