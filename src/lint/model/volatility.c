/*
 * volatility.c
 *		The volatility of expressions, as the planner would judge it.
 *
 * A new column with a volatile default rewrites its table.  The server tests
 * the default after planning it, which inlines simple SQL functions.  So such a
 * function is only as volatile as its body, even if declared VOLATILE.
 *
 * The codes 'i', 's' and 'v' sort in order of volatility, so we can use Max().
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/term.h"
#include "lint/model/volatility.h"

/* We treat calls nested deeper than this as recursion, which is not inlined. */
#define MAX_INLINING 4

/* The functions of uuid-ossp and pgcrypto that migrations use to make keys */
static const struct
{
	const char *name;
	char volatility;
} contrib_functions[] = {
	{"digest", PROVOLATILE_IMMUTABLE},
	{"gen_random_bytes", PROVOLATILE_VOLATILE},
	{"hmac", PROVOLATILE_IMMUTABLE},
	{"uuid_generate_v1", PROVOLATILE_VOLATILE},
	{"uuid_generate_v1mc", PROVOLATILE_VOLATILE},
	{"uuid_generate_v3", PROVOLATILE_IMMUTABLE},
	{"uuid_generate_v4", PROVOLATILE_VOLATILE},
	{"uuid_generate_v5", PROVOLATILE_IMMUTABLE},
	{"uuid_nil", PROVOLATILE_IMMUTABLE},
	{"uuid_ns_dns", PROVOLATILE_IMMUTABLE},
	{"uuid_ns_oid", PROVOLATILE_IMMUTABLE},
	{"uuid_ns_url", PROVOLATILE_IMMUTABLE},
	{"uuid_ns_x500", PROVOLATILE_IMMUTABLE},
};

/*
 * Return the highest volatility among the built-in functions that a call may
 * mean, or zero if it means none.
 */
char
builtin_volatility(const List *name, int narguments)
{
	QualifiedName qualified = name_of_list(name);
	char worst = '\0';
	CatCList *candidates;

	if (qualified.schema != NULL && strcmp(qualified.schema, "pg_catalog") != 0)
		return worst;

	candidates =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(qualified.name));
	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc function =
			(Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (function->pronamespace == PG_CATALOG_NAMESPACE &&
			narguments >= function->pronargs - function->pronargdefaults &&
			(narguments <= function->pronargs ||
			 OidIsValid(function->provariadic)))
			worst = Max(worst, function->provolatile);
	}
	ReleaseSysCacheList(candidates);
	return worst;
}

/*
 * Is the call an ordinary function?  An aggregate, a window function or a
 * set-returning function prevents the body that calls it from being inlined.
 */
static bool
is_plain_function(const FuncCall *call)
{
	CatCList *candidates = SearchSysCacheList1(
		PROCNAMEARGSNSP, CStringGetDatum(strVal(llast(call->funcname))));
	bool plain = true;

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc function =
			(Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (function->pronamespace == PG_CATALOG_NAMESPACE)
			plain &=
				function->prokind == PROKIND_FUNCTION && !function->proretset;
	}
	ReleaseSysCacheList(candidates);
	return plain;
}

/*
 * Does an expression have a subquery, or a call that is not of a plain
 * function?
 */
static bool
prevents_inlining(Node *raw, void *context)
{
	return raw != NULL &&
		   (IsA(raw, SubLink) ||
			(IsA(raw, FuncCall) && !is_plain_function((FuncCall *) raw)) ||
			raw_expression_tree_walker(raw, prevents_inlining, context));
}

/* If the planner would inline this SQL function body, return its expression. */
Node *
inlined_body(const List *trees)
{
	SelectStmt *select =
		list_length(trees) == 1 && IsA(linitial(trees), SelectStmt)
			? linitial(trees)
			: NULL;
	Node *expression;

	if (select == NULL || list_length(select->targetList) != 1 ||
		select->fromClause != NIL || select->whereClause != NULL ||
		select->withClause != NULL || select->limitCount != NULL ||
		select->sortClause != NIL || select->distinctClause != NIL)
		return NULL;
	expression = linitial_node(ResTarget, select->targetList)->val;
	return prevents_inlining(expression, NULL) ? NULL : expression;
}

static char volatility_at(Model *model, const Term *term, int depth,
						  const char **unknown);

/*
 * Return the volatility of a call itself, allowing for inlining.  An unknown
 * function is volatile, and its name goes in *unknown.
 */
static char
call_volatility(Model *model, const Term *call, int depth, const char **unknown)
{
	Routine *routine = (Routine *) call->object;
	const Term *body;
	Node *raw;

	if (call->volatility != '\0')
		return call->volatility;
	if (routine == NULL || routine->object.assumed)
	{
		for (int i = 0; i < lengthof(contrib_functions); i++)
			if (strcmp(call->text, contrib_functions[i].name) == 0)
				return contrib_functions[i].volatility;
		*unknown = call->text;
		return PROVOLATILE_VOLATILE;
	}
	if (routine->volatility != PROVOLATILE_VOLATILE || depth >= MAX_INLINING ||
		!routine->can_inline || routine->security_definer)
		return routine->volatility;

	raw = inlined_body(routine_trees(model, routine));
	body = raw != NULL ? term_from_raw(model, NULL, raw) : routine->returned;
	return body != NULL ? volatility_at(model, body, depth + 1, unknown)
						: routine->volatility;
}

/*
 * Return the highest volatility in a Term.  "depth" counts the inlined calls
 * around it.
 */
static char
volatility_at(Model *model, const Term *term, int depth, const char **unknown)
{
	char worst = term->kind == TERM_CALL
					 ? call_volatility(model, term, depth, unknown)
					 : PROVOLATILE_IMMUTABLE;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach_ptr (Term, child, term->arguments)
	{
		if (worst != PROVOLATILE_VOLATILE)
		{
			char part = volatility_at(model, child, depth, unknown);

			worst = Max(worst, part);
		}
	}
	return worst;
}

/*
 * Return a Term's volatility.  An unknown function counts as volatile, and
 * *unknown is then set to its name.
 */
char
term_volatility(Model *model, const Term *term, const char **unknown)
{
	*unknown = NULL;
	return volatility_at(model, term, 0, unknown);
}

char
expression_volatility(Model *model, Node *raw_expression)
{
	const char *unknown;

	return term_volatility(model, term_from_raw(model, NULL, raw_expression),
						   &unknown);
}
