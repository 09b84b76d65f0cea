/*
 * implication.c
 *		Whether a table's constraints make a scan unnecessary.
 *
 * SET NOT NULL and ATTACH PARTITION skip their scan when predicate_implied_by()
 * says that the valid constraints already imply the new one.  We call the same
 * function, after turning Terms into expressions that use only built-in
 * comparisons.  Any other part of a constraint becomes true, and any other part
 * of the goal becomes false, so that neither can help the proof.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "lint/ddl/implication.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/try_call.h"
#include "lint/model/type.h"

typedef struct Proof
{
	List *columns; /* a Var's attribute number is its position here */
	bool fallback; /* the value of a Term that we cannot convert */
} Proof;

/* Values of a user's type, such as an enum, are compared as their text. */
static Oid
comparison_type(const Column *column)
{
	ColumnType type = type_base(column->type);

	if (type.array || !OidIsValid(type.builtin) || type.builtin == VARCHAROID)
		return TEXTOID;
	return type.builtin;
}

/* Make the Var that stands for a column in a proof. */
static Var *
column_variable(const Column *column, int number)
{
	return makeVar(1, (AttrNumber) number, comparison_type(column), -1,
				   InvalidOid, 0);
}

/*
 * Make a Var for a column.  Columns are matched by name, so that a parent's
 * column and its child's are the same Var.
 */
static Var *
make_variable(Proof *proof, const Term *term)
{
	Column *column = (Column *) term->object;
	ListCell *cell;

	foreach (cell, proof->columns)
		if (strcmp(((Object *) lfirst(cell))->name, column->object.name) == 0)
			return column_variable(lfirst(cell),
								   foreach_current_index(cell) + 1);
	proof->columns = lappend(proof->columns, column);
	return column_variable(column, list_length(proof->columns));
}

/*
 * Make a Const from text, or return NULL.  We accept only base types other than
 * reg*, since other input functions would look up or lock objects.
 */
static Const *
make_constant(Oid type, const char *text)
{
	TypeCacheEntry *entry = lookup_type_cache(type, 0);
	Oid input;
	Oid argument;
	Datum value;

	getTypeInputInfo(type, &input, &argument);
	if (entry->typtype != TYPTYPE_BASE ||
		strncmp(get_func_name(input), "reg", 3) == 0 ||
		!try_call(input, CStringGetDatum(text), argument, &value))
		return NULL;
	return makeConst(type, -1, InvalidOid, entry->typlen, value, false,
					 entry->typbyval);
}

/* Return a type's btree comparison operator of this name, or InvalidOid. */
static Oid
find_operator(Oid type, const char *name)
{
	static const char *const names[] = {[BTLessStrategyNumber] = "<",
										[BTLessEqualStrategyNumber] = "<=",
										[BTEqualStrategyNumber] = "=",
										[BTGreaterEqualStrategyNumber] = ">=",
										[BTGreaterStrategyNumber] = ">"};
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_EQ_OPR);

	if (!OidIsValid(entry->btree_opf))
		return InvalidOid;
	if (strcmp(name, "<>") == 0)
		return get_negator(entry->eq_opr);
	for (int16 strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
	{
		if (strcmp(name, names[strategy]) == 0)
			return get_opfamily_member(entry->btree_opf, entry->btree_opintype,
									   entry->btree_opintype, strategy);
	}
	return InvalidOid;
}

/* Convert a comparison of a column with a constant; otherwise return NULL. */
static Expr *
make_comparison(Proof *proof, const Term *term, bool negated)
{
	bool reversed = ((Term *) linitial(term->arguments))->kind != TERM_COLUMN;
	const Term *column = list_nth(term->arguments, reversed ? 1 : 0);
	const Term *constant = list_nth(term->arguments, reversed ? 0 : 1);
	Var *variable;
	Const *value;
	Oid comparison;

	if (column->kind != TERM_COLUMN || constant->kind != TERM_CONSTANT)
		return NULL;
	variable = make_variable(proof, column);
	comparison = find_operator(variable->vartype, term->text);
	value = OidIsValid(comparison)
				? make_constant(variable->vartype, constant->text)
				: NULL;
	if (value == NULL)
		return NULL;

	comparison = reversed ? get_commutator(comparison) : comparison;
	comparison = negated ? get_negator(comparison) : comparison;
	return make_opclause(comparison, BOOLOID, false, (Expr *) variable,
						 (Expr *) value, InvalidOid, C_COLLATION_OID);
}

/*
 * Make IS NULL, or IS NOT NULL if negated.  NULL unless the Term is a column.
 */
static Expr *
make_null_test(Proof *proof, const Term *column, bool negated)
{
	NullTest *test;

	if (column->kind != TERM_COLUMN)
		return NULL;
	test = makeNode(NullTest);
	test->arg = (Expr *) make_variable(proof, column);
	test->nulltesttype = negated ? IS_NOT_NULL : IS_NULL;
	test->location = -1;
	return (Expr *) test;
}

/* Is it "condition = true"?  The planner reduces that to the condition. */
static bool
compares_with_true(const Term *operation)
{
	const Term *left = linitial(operation->arguments);
	const Term *right = lsecond(operation->arguments);

	return strcmp(operation->text, "=") == 0 && left->kind != TERM_COLUMN &&
		   right->kind == TERM_CONSTANT && strcmp(right->text, "t") == 0;
}

/* Convert a Term, pushing NOT down to the leaves as the planner does. */
static Expr *
make_expression(Proof *proof, const Term *term, bool negated)
{
	Expr *expression = NULL;
	List *parts = NIL;

	check_stack_depth();
	switch (term->kind)
	{
		case TERM_NOT:
			return make_expression(proof, linitial(term->arguments), !negated);
		case TERM_AND:
		case TERM_OR:
			foreach_ptr (Term, child, term->arguments)
				parts = lappend(parts, make_expression(proof, child, negated));
			if (parts != NIL)
				expression = (term->kind == TERM_AND) != negated
								 ? make_andclause(parts)
								 : make_orclause(parts);
			break;
		case TERM_IS_NULL:
			expression =
				make_null_test(proof, linitial(term->arguments), negated);
			break;
		case TERM_OPERATOR:
			if (compares_with_true(term))
				return make_expression(proof, linitial(term->arguments),
									   negated);
			expression = make_comparison(proof, term, negated);
			break;
		default:
			break;
	}
	return expression != NULL ? expression
							  : (Expr *) makeBoolConst(proof->fallback, false);
}

/* Do the table's valid checks and NOT NULL columns imply the goal? */
bool
table_proves(Model *model, const Table *table, const Term *goal)
{
	Proof proof = {.fallback = false};
	Expr *wanted = make_expression(&proof, goal, false);
	List *columns = list_copy(proof.columns);
	List *facts = NIL;

	proof.fallback = true;
	foreach_object (Object, named, columns, OBJECT_COLUMN)
	{
		Column *column = find_column(model, table, named->name);

		if (column == NULL)
			continue;
		if (column->not_null)
			facts = lappend(facts, make_null_test(&proof,
												  &(Term){.kind = TERM_COLUMN,
														  .object = named},
												  true));
		foreach_object (TableConstraint, constraint, column->object.users,
						OBJECT_TABCONSTRAINT)
		{
			if (constraint->check != NULL && constraint->valid)
				facts = lappend(
					facts, make_expression(&proof, constraint->check, false));
		}
	}
	return facts != NIL &&
		   predicate_implied_by(list_make1(wanted), facts, true);
}
