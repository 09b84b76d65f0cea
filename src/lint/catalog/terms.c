/*
 * terms.c
 *		Making Terms from stored expressions, as term.c does from raw ones.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "lint/catalog/catalog.h"
#include "lint/model/term.h"

typedef struct StoredReader
{
	Catalog *catalog;
	Oid relation;
	List *terms; /* the children read so far */
} StoredReader;

static bool
read_child(Node *stored, StoredReader *reader)
{
	if (stored != NULL && IsA(stored, List))
		return expression_tree_walker(stored, read_child, reader);
	if (stored != NULL)
		reader->terms =
			lappend(reader->terms, term_from_stored(reader->catalog,
													reader->relation, stored));
	return false;
}

/* Convert each direct child of a stored node to a Term. */
static List *
read_children(Catalog *catalog, Oid relation, Node *stored)
{
	StoredReader reader = {catalog, relation};

	expression_tree_walker(stored, read_child, &reader);
	return reader.terms;
}

/*
 * Convert a constant.  Its value is kept, as text, only for an enum or a
 * built-in base type, since any other output function could run a user's code.
 */
static Term *
read_constant(Catalog *catalog, const Const *constant)
{
	Term *term =
		term_make(constant->constisnull ? TERM_NULL : TERM_OTHER, NULL, NIL);
	char typtype = get_typtype(constant->consttype);
	bool varlena;
	Oid output;

	term->object =
		catalog_object(catalog, TypeRelationId, constant->consttype, 0);
	if (constant->constisnull)
		return term;

	if (constant->consttype == REGCLASSOID)
		term->object =
			catalog_object(catalog, RelationRelationId,
						   DatumGetObjectId(constant->constvalue), 0);
	else if (typtype == TYPTYPE_ENUM ||
			 (typtype == TYPTYPE_BASE &&
			  constant->consttype < FirstNormalObjectId &&
			  !type_is_array(constant->consttype)))
	{
		getTypeOutputInfo(constant->consttype, &output, &varlena);
		term->kind = TERM_CONSTANT;
		term->text = OidOutputFunctionCall(output, constant->constvalue);
	}
	return term;
}

/* Convert a call.  A cast of a constant stays a constant. */
static Term *
read_call(Catalog *catalog, Oid relation, FuncExpr *call)
{
	Term *term = term_make(TERM_CALL, get_func_name(call->funcid),
						   read_children(catalog, relation, (Node *) call));
	Term *first = term->arguments != NIL ? linitial(term->arguments) : NULL;
	bool is_cast = call->funcformat == COERCE_IMPLICIT_CAST ||
				   call->funcformat == COERCE_EXPLICIT_CAST;

	if (is_cast && first != NULL &&
		(first->kind == TERM_CONSTANT || first->kind == TERM_NULL))
		return first;
	if (call->funcid < FirstNormalObjectId)
		term->volatility = func_volatile(call->funcid);
	else
		term->object =
			catalog_object(catalog, ProcedureRelationId, call->funcid, 0);
	return term;
}

/*
 * Expand a column's ANY or ALL over an ARRAY[] into an OR or an AND of
 * comparisons.
 */
static Term *
read_any_or_all(Catalog *catalog, Oid relation, ScalarArrayOpExpr *operation)
{
	Node *array = lsecond(operation->args);
	Term *term = term_make(
		TERM_OTHER, NULL, read_children(catalog, relation, (Node *) operation));
	Term *left = linitial(term->arguments);

	if (IsA(array, ArrayCoerceExpr))
		array = (Node *) ((ArrayCoerceExpr *) array)->arg;
	if (left->kind != TERM_COLUMN || !IsA(array, ArrayExpr))
		return term;

	term = term_make(operation->useOr ? TERM_OR : TERM_AND, NULL, NIL);
	foreach_ptr (Node, stored, ((ArrayExpr *) array)->elements)
		term->arguments = lappend(
			term->arguments,
			term_make(
				TERM_OPERATOR, get_opname(operation->opno),
				list_make2(left, term_from_stored(catalog, relation, stored))));
	return term;
}

/*
 * Convert a stored expression on the table with this OID, or NULL to NULL.  The
 * Term is in CurrentMemoryContext.
 */
Term *
term_from_stored(Catalog *catalog, Oid relation, Node *stored)
{
	static const TermKind connectives[] = {
		[AND_EXPR] = TERM_AND, [OR_EXPR] = TERM_OR, [NOT_EXPR] = TERM_NOT};
	Term *term;

	check_stack_depth();
	if (stored == NULL)
		return NULL;

	switch (nodeTag(stored))
	{
		case T_Const:
			return read_constant(catalog, (Const *) stored);
		case T_Var:
			term = term_make(TERM_OTHER, NULL, NIL);
			if (((Var *) stored)->varattno > 0)
				term->object =
					catalog_object(catalog, RelationRelationId, relation,
								   ((Var *) stored)->varattno);
			term->kind = term->object != NULL ? TERM_COLUMN : TERM_OTHER;
			return term;
		case T_RelabelType:
			return term_from_stored(catalog, relation,
									(Node *) ((RelabelType *) stored)->arg);
		case T_FuncExpr:
			return read_call(catalog, relation, (FuncExpr *) stored);
		case T_OpExpr:
			return term_make(list_length(((OpExpr *) stored)->args) == 2
								 ? TERM_OPERATOR
								 : TERM_OTHER,
							 get_opname(((OpExpr *) stored)->opno),
							 read_children(catalog, relation, stored));
		case T_ScalarArrayOpExpr:
			return read_any_or_all(catalog, relation,
								   (ScalarArrayOpExpr *) stored);
		case T_BoolExpr:
			return term_make(connectives[((BoolExpr *) stored)->boolop], NULL,
							 read_children(catalog, relation, stored));
		case T_NullTest:
			return term_null_test(
				linitial(read_children(catalog, relation, stored)),
				IsA(((NullTest *) stored)->arg, RowExpr),
				((NullTest *) stored)->nulltesttype == IS_NULL);
		case T_SQLValueFunction:
			term = term_make(TERM_CALL, "current_value", NIL);
			term->volatility = PROVOLATILE_STABLE;
			return term;
		default:
			return term_make(TERM_OTHER, NULL,
							 read_children(catalog, relation, stored));
	}
}
