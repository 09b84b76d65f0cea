/*
 * term.c
 *		Making Terms from raw expressions.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/sequence_lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"
#include "lint/model/type.h"
#include "lint/model/volatility.h"

typedef struct RawReader
{
	Model *model;
	Table *table; /* whose columns may be named; may be NULL */
	List *terms;  /* the children read so far */
} RawReader;

Term *
term_make(TermKind kind, const char *text, List *arguments)
{
	Term *term = palloc(sizeof(Term));

	*term = (Term){.kind = kind, .text = text, .arguments = arguments};
	return term;
}

static const Node *
without_casts(const Node *raw)
{
	while (raw != NULL && IsA(raw, TypeCast))
		raw = ((const TypeCast *) raw)->arg;
	return raw;
}

/*
 * Return a literal's text, ignoring casts.  NULL for a null or a non-literal.
 */
const char *
constant_text(const Node *raw)
{
	const Node *value;

	raw = without_casts(raw);
	if (raw == NULL || !IsA(raw, A_Const) ||
		a_const_is_null((const A_Const *) raw))
		return NULL;

	value = (const Node *) &((const A_Const *) raw)->val;
	if (IsA(value, Integer))
		return psprintf("%d", intVal(value));
	if (IsA(value, Float))
		return float_text(value);
	if (IsA(value, String))
		return strVal(value);
	return boolean_text(value);
}

static bool
read_child(Node *raw, RawReader *reader)
{
	if (raw != NULL && IsA(raw, List))
		return raw_expression_tree_walker(raw, read_child, reader);
	if (raw != NULL)
		reader->terms = lappend(
			reader->terms, term_from_raw(reader->model, reader->table, raw));
	return false;
}

/* Convert each direct child of a raw node to a Term. */
static List *
read_children(Model *model, Table *table, Node *raw)
{
	RawReader reader = {model, table};

	raw_expression_tree_walker(raw, read_child, &reader);
	return reader.terms;
}

/* Convert a column reference, and assume the column if the table lacks it. */
static Term *
read_column(Model *model, Table *table, const ColumnRef *reference)
{
	Node *last = llast(reference->fields);
	Term *term = term_make(TERM_OTHER, NULL, NIL);

	if (table != NULL && IsA(last, String))
	{
		term->kind = TERM_COLUMN;
		term->object =
			ensure_part(model, OBJECT_COLUMN, &table->object, strVal(last));
	}
	return term;
}

/*
 * Convert a cast.  A cast of a literal stays a constant, and a cast of a
 * varchar column to text is dropped, as the catalog adds such casts itself.
 */
static Term *
read_cast(Model *model, Table *table, TypeCast *cast)
{
	Term *term = term_from_raw(model, table, cast->arg);
	ColumnType type = type_from_name(model, cast->typeName, NULL);
	Column *column = term->kind == TERM_COLUMN ? (Column *) term->object : NULL;

	if (column != NULL && column->type.builtin == VARCHAROID &&
		type.builtin == TEXTOID)
		return term;
	if (term->kind != TERM_CONSTANT && term->kind != TERM_NULL)
		term = term_make(TERM_OTHER, NULL, list_make1(term));
	if (type.user != NULL)
		term->object = &type.user->object;
	return term;
}

/*
 * Convert a call, and look up its function.  For nextval(), look up the
 * sequence too.
 */
static Term *
read_call(Model *model, Table *table, FuncCall *call)
{
	Term *term = term_make(TERM_CALL, strVal(llast(call->funcname)),
						   read_children(model, table, (Node *) call->args));

	term->volatility =
		builtin_volatility(call->funcname, list_length(call->args));
	if (term->volatility == '\0')
		term->object = (Object *) routine_called(model, call->funcname,
												 list_length(call->args));
	else if (strcmp(term->text, "nextval") == 0)
		((Term *) linitial(term->arguments))->object =
			sequence_named_by(model, linitial(call->args));
	return term;
}

/* Expand IN, ANY or ALL over a list into an OR or an AND of comparisons. */
static Term *
read_each(Model *model, Table *table, TermKind connective, A_Expr *operation,
		  List *values)
{
	Term *left = term_from_raw(model, table, operation->lexpr);
	List *comparisons = NIL;

	/*
	 * The left side is repeated in each comparison, so expand only for a plain
	 * column.  Otherwise nested lists would grow exponentially.
	 */
	if (left->kind != TERM_COLUMN)
		return term_make(
			TERM_OTHER, NULL,
			lcons(left, read_children(model, table, (Node *) values)));

	foreach_ptr (Node, raw, values)
		comparisons = lappend(
			comparisons,
			term_make(TERM_OPERATOR, strVal(llast(operation->name)),
					  list_make2(left, term_from_raw(model, table, raw))));
	return term_make(connective, NULL, comparisons);
}

static Term *
read_null_test(Model *model, Table *table, void *raw, bool is_null)
{
	return term_null_test(term_from_raw(model, table, raw), IsA(raw, RowExpr),
						  is_null);
}

/*
 * Convert an operator.  IN, ANY, ALL and BETWEEN become plain comparisons where
 * possible.
 */
static Term *
read_operation(Model *model, Table *table, A_Expr *operation)
{
	const char *name = strVal(llast(operation->name));
	Node *right = unconstify(Node *, without_casts(operation->rexpr));
	Term *term;

	if ((operation->kind == AEXPR_DISTINCT ||
		 operation->kind == AEXPR_NOT_DISTINCT) &&
		IsA(operation->rexpr, A_Const) && a_const_is_null((A_Const *) right))
		return term_null_test(term_from_raw(model, table, operation->lexpr),
							  false, operation->kind == AEXPR_NOT_DISTINCT);
	if (operation->kind == AEXPR_IN)
		return read_each(model, table,
						 strcmp(name, "=") == 0 ? TERM_OR : TERM_AND, operation,
						 (List *) right);
	if ((operation->kind == AEXPR_OP_ANY || operation->kind == AEXPR_OP_ALL) &&
		IsA(right, A_ArrayExpr))
		return read_each(model, table,
						 operation->kind == AEXPR_OP_ANY ? TERM_OR : TERM_AND,
						 operation, ((A_ArrayExpr *) right)->elements);
	if (operation->kind == AEXPR_BETWEEN)
	{
		term = read_each(model, table, TERM_AND, operation, (List *) right);
		if (term->kind == TERM_AND && term->arguments != NIL)
		{
			((Term *) linitial(term->arguments))->text = ">=";
			((Term *) lsecond(term->arguments))->text = "<=";
		}
		return term;
	}
	return term_make(operation->kind == AEXPR_OP && operation->lexpr != NULL
						 ? TERM_OPERATOR
						 : TERM_OTHER,
					 name, read_children(model, table, (Node *) operation));
}

/*
 * Convert a raw expression whose columns belong to "table", which may be NULL.
 * The Term is in CurrentMemoryContext, and points into the raw tree.
 */
Term *
term_from_raw(Model *model, Table *table, Node *raw)
{
	static const TermKind connectives[] = {
		[AND_EXPR] = TERM_AND, [OR_EXPR] = TERM_OR, [NOT_EXPR] = TERM_NOT};
	Term *term;

	check_stack_depth();
	switch (nodeTag(raw))
	{
		case T_A_Const:
			return term_make(a_const_is_null((A_Const *) raw) ? TERM_NULL
							 : constant_text(raw) != NULL	  ? TERM_CONSTANT
															  : TERM_OTHER,
							 constant_text(raw), NIL);
		case T_ColumnRef:
			return read_column(model, table, (ColumnRef *) raw);
		case T_TypeCast:
			return read_cast(model, table, (TypeCast *) raw);
		case T_FuncCall:
			return read_call(model, table, (FuncCall *) raw);
		case T_A_Expr:
			return read_operation(model, table, (A_Expr *) raw);
		case T_BoolExpr:
			return term_make(
				connectives[((BoolExpr *) raw)->boolop], NULL,
				read_children(model, table, (Node *) ((BoolExpr *) raw)->args));
		case T_NullTest:
			return read_null_test(model, table, ((NullTest *) raw)->arg,
								  ((NullTest *) raw)->nulltesttype == IS_NULL);
		case T_SQLValueFunction:
			term = term_make(TERM_CALL, "current_value", NIL);
			term->volatility = PROVOLATILE_STABLE;
			return term;
		case T_SubLink:
			return term_make(TERM_OTHER, NULL, read_children(model, NULL, raw));
		default:
			return term_make(TERM_OTHER, NULL,
							 read_children(model, table, raw));
	}
}

/* Build IS [NOT] NULL.  For a row, that is the same test of every field. */
Term *
term_null_test(Term *value, bool is_row, bool is_null)
{
	Term *test = term_make(is_row ? TERM_AND : TERM_IS_NULL, NULL,
						   is_row ? NIL : list_make1(value));

	if (!is_row)
		return is_null ? test : term_make(TERM_NOT, NULL, list_make1(test));
	foreach_ptr (Term, child, value->arguments)
		test->arguments =
			lappend(test->arguments, term_null_test(child, false, is_null));
	return test;
}

/*
 * Are two lists of Terms equal?  Columns are compared by name, so the Terms may
 * belong to different tables.
 */
bool
terms_alike(const List *a, const List *b)
{
	const ListCell *left;
	const ListCell *right;

	check_stack_depth();
	forboth (left, a, right, b)
	{
		const Term *x = lfirst(left);
		const Term *y = lfirst(right);
		const char *x_text = x->kind == TERM_COLUMN ? x->object->name : x->text;
		const char *y_text = y->kind == TERM_COLUMN ? y->object->name : y->text;

		if (x->kind != y->kind ||
			strcmp(x_text ? x_text : "", y_text ? y_text : "") != 0 ||
			!terms_alike(x->arguments, y->arguments))
			return false;
	}
	return list_length(a) == list_length(b);
}

/* Copy a Term into the model's memory. */
Term *
term_keep(Model *model, const Term *term)
{
	Term *copy;

	check_stack_depth();
	if (term == NULL)
		return NULL;

	copy = arena_alloc(&model->arena, sizeof(Term));
	*copy = (Term){term->kind, term->volatility,
				   model_string(model, term->text), term->object};
	foreach_ptr (Term, child, term->arguments)
		copy->arguments =
			model_append(model, copy->arguments, term_keep(model, child));
	return copy;
}

/* Add to "found" the objects of a kind that a Term names. */
List *
term_objects(const Term *term, ObjectType kind, List *found)
{
	check_stack_depth();
	if (term->object != NULL &&
		(kind == OBJECT_ANY || term->object->kind == kind))
		found = list_append_unique_ptr(found, term->object);
	foreach_ptr (Term, child, term->arguments)
		found = term_objects(child, kind, found);
	return found;
}

/* Record that "user" depends on every object that a Term names. */
void
term_depend(Model *model, Object *user, const Term *term)
{
	List *objects = term != NULL ? term_objects(term, OBJECT_ANY, NIL) : NIL;

	foreach_object (Object, used, objects, OBJECT_ANY)
		object_use(model, user, used);
}

Term *
term_of_column(Column *column)
{
	Term *term = term_make(TERM_COLUMN, NULL, NIL);

	term->object = &column->object;
	return term;
}

/* Build "column IS NOT NULL". */
Term *
term_not_null(Column *column)
{
	return term_null_test(term_of_column(column), false, false);
}
