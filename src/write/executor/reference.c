/*
 * reference.c
 *		Resolving the names in a statement's text to database objects.
 *
 * Under a different search_path, the same text can write to another tenant's
 * tables, so execute() includes the resolved names in the fingerprint.  We work
 * from the raw parse tree, because a replay must succeed even when the
 * statement can no longer be analysed, for example after one of its columns is
 * dropped.
 *
 * Nothing is locked here.  Taking a weaker lock than the statement later needs
 * could deadlock with a migration.  Instead, execute.c resolves the names again
 * if the catalog changes before it holds the statement's own locks.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "write/executor/reference.h"

typedef struct ReferenceWalk
{
	References found;
	const RangeVar *target; /* table written by the current statement */
	AclMode target_access;	/* Reference.access for that table */
} ReferenceWalk;

/*
 * Append a Reference to *list and return it.  Returns NULL, adding nothing, if
 * "schema" is invalid or has been dropped.  Every temporary schema is recorded
 * as pg_temp, because a retry may come from another session.
 */
static Reference *
add_reference(List **list, const char *kind, Oid schema, const char *name)
{
	const char *schema_name =
		isAnyTempNamespace(schema) ? "pg_temp" : get_namespace_name(schema);
	Reference *reference;

	if (schema_name == NULL)
		return NULL;
	reference = palloc(sizeof(Reference));
	*reference = (Reference){kind, schema_name, name};
	*list = lappend(*list, reference);
	return reference;
}

/* Add a table that the statement names, unless no such table exists. */
static void
add_table(ReferenceWalk *walk, const RangeVar *name)
{
	Oid table = RangeVarGetRelid(name, NoLock, true);
	Reference *reference =
		add_reference(&walk->found.tables, "relation", get_rel_namespace(table),
					  name->relname);

	if (reference == NULL)
		return;
	reference->oid = table;
	reference->access = name == walk->target ? walk->target_access : ACL_SELECT;
	walk->found.oids = lappend_oid(walk->found.oids, table);
	walk->found.schemas =
		lappend_oid(walk->found.schemas, get_rel_namespace(table));
}

/*
 * Add a function, operator, type or regclass literal.  Its OID is always
 * listed, but it gets a Reference only if its name is unqualified; a qualified
 * name is already in the statement's text.  Callers pass InvalidOid as the
 * schema of a built-in or extension object.  Those are the same for every
 * tenant, so they get no Reference either.
 */
static void
add_other(ReferenceWalk *walk, const char *kind, const List *name, Oid object,
		  Oid schema)
{
	walk->found.oids = lappend_oid(walk->found.oids, object);
	if (list_length(name) == 1)
		(void) add_reference(&walk->found.others, kind, schema,
							 strVal(linitial(name)));
}

/* Fetch an OID column of an object's syscache row; InvalidOid if no row. */
static Oid
oid_column(int cache, AttrNumber column, Oid object)
{
	return GetSysCacheOid1(cache, column, ObjectIdGetDatum(object));
}

/*
 * Is the function written in C?  We take that to mean that it belongs to an
 * extension, which is faster than searching pg_depend.
 */
static bool
is_in_c(Oid function)
{
	return oid_column(PROCOID, Anum_pg_proc_prolang, function) == ClanguageId;
}

static void
add_function(ReferenceWalk *walk, const List *name, Oid function)
{
	Oid schema = get_func_namespace(function);

	add_other(walk, "function", name, function,
			  is_in_c(function) ? InvalidOid : schema);
	walk->found.schemas = lappend_oid(walk->found.schemas, schema);
	walk->found.calls_function |= !is_in_c(function);
}

/*
 * Add a type, unless it is built in.  A base type other than an array is taken
 * to belong to an extension.
 */
static void
add_type(ReferenceWalk *walk, const TypeName *name)
{
	Oid type = LookupTypeNameOid(NULL, name, true);

	if (type >= FirstNormalObjectId)
		add_other(walk, "type", name->names, type,
				  get_typtype(type) == TYPTYPE_BASE && !type_is_array(type)
					  ? InvalidOid
					  : oid_column(TYPEOID, Anum_pg_type_typnamespace, type));
}

/*
 * Add every user-defined operator with this name.  Only parse analysis could
 * choose between overloads, so we add them all.  "kind" is 'b' for a binary
 * operator or 'l' for a prefix one.
 */
static void
add_operators(ReferenceWalk *walk, List *name, char kind)
{
	for (FuncCandidateList each = OpernameGetCandidates(name, kind, true);
		 each != NULL; each = each->next)
	{
		if (each->oid >= FirstNormalObjectId)
			add_other(walk, "operator", name, each->oid,
					  is_in_c(get_opcode(each->oid))
						  ? InvalidOid
						  : oid_column(OPEROID, Anum_pg_operator_oprnamespace,
									   each->oid));
	}
}

/*
 * If a regclass argument is a string literal with an unqualified name, as in
 * nextval('invoice_number'), add the relation that it names.
 */
static void
add_named_relation(ReferenceWalk *walk, Node *argument)
{
	List *parts;
	Oid relation;

	if (!IsA(argument, A_Const) || a_const_is_null((A_Const *) argument) ||
		!IsA(&((A_Const *) argument)->val, String) ||
		!SplitIdentifierString(pstrdup(strVal(&((A_Const *) argument)->val)),
							   '.', &parts) ||
		list_length(parts) != 1)
		return;

	relation = RelnameGetRelid(linitial(parts));
	add_other(walk, "relation", list_make1(makeString(linitial(parts))),
			  relation, get_rel_namespace(relation));
}

/*
 * Add every user-defined function that the call could mean, and any relation
 * that its first argument names as a regclass.  A call that matches no function
 * may be a cast, as in mood($1), so then we look for a type.
 */
static void
add_call(ReferenceWalk *walk, const FuncCall *call)
{
	FuncCandidateList each = FuncnameGetCandidates(
		call->funcname, list_length(call->args), NIL, true, true, false, true);

	if (each == NULL)
		add_type(walk, makeTypeNameFromNameList(call->funcname));
	for (; each != NULL; each = each->next)
	{
		if (each->oid >= FirstNormalObjectId)
			add_function(walk, call->funcname, each->oid);
		if (call->args != NIL && each->args[0] == REGCLASSOID)
			add_named_relation(walk, linitial(call->args));
	}
}

/*
 * Remember the table that an INSERT, UPDATE, DELETE or MERGE writes, for
 * add_table() to recognize.  One slot is enough even for nested statements,
 * because the walker visits a statement's target before its other parts.
 */
static void
expect_target(ReferenceWalk *walk, const RangeVar *target, AclMode access)
{
	walk->target = target;
	walk->target_access = access;
}

/* Raw parse tree walker: add the objects named, and reject SELECT INTO. */
static bool
visit(Node *node, void *arg)
{
	ReferenceWalk *walk = arg;

	if (node == NULL)
		return false;

	if (IsA(node, InsertStmt))
		expect_target(walk, ((InsertStmt *) node)->relation, ACL_INSERT);
	else if (IsA(node, UpdateStmt))
		expect_target(walk, ((UpdateStmt *) node)->relation, ACL_UPDATE);
	else if (IsA(node, DeleteStmt))
		expect_target(walk, ((DeleteStmt *) node)->relation, ACL_DELETE);
	else if (IsA(node, MergeStmt))
		expect_target(walk, ((MergeStmt *) node)->relation,
					  ACL_INSERT | ACL_UPDATE | ACL_DELETE);
	else if (IsA(node, RangeVar))
		add_table(walk, (RangeVar *) node);
	else if (IsA(node, FuncCall))
		add_call(walk, (FuncCall *) node);
	else if (IsA(node, TypeName))
		add_type(walk, (TypeName *) node);
	else if (IsA(node, TypeCast) &&
			 LookupTypeNameOid(NULL, ((TypeCast *) node)->typeName, true) ==
				 REGCLASSOID)
		add_named_relation(walk, ((TypeCast *) node)->arg);
	else if (IsA(node, A_Expr))
		add_operators(walk, ((A_Expr *) node)->name,
					  ((A_Expr *) node)->lexpr != NULL ? 'b' : 'l');
	else if (IsA(node, SubLink) && ((SubLink *) node)->operName != NIL)
		add_operators(walk, ((SubLink *) node)->operName, 'b');
	else if (IsA(node, IntoClause))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot run SELECT INTO under a key"));
	return raw_expression_tree_walker(node, visit, walk);
}

static int
compare_references(const ListCell *a, const ListCell *b)
{
	const Reference *left = lfirst(a);
	const Reference *right = lfirst(b);
	int order = strcmp(left->name, right->name);

	if (order == 0)
		order = strcmp(left->schema, right->schema);
	return order != 0 ? order : strcmp(left->kind, right->kind);
}

/*
 * Find the objects that a raw parse tree names, under the current search_path.
 *
 * The References go into the fingerprint, so we sort them: the order of the
 * tree walk may differ between server versions.  We also merge overloads into
 * one Reference, so that a migration can add an overload without changing the
 * fingerprint.
 */
References
references_of(Node *tree)
{
	ReferenceWalk walk = {0};
	List *others = NIL;
	ListCell *cell;

	(void) visit(tree, &walk);
	list_sort(walk.found.tables, compare_references);
	list_sort(walk.found.others, compare_references);
	foreach (cell, walk.found.others)
	{
		if (others == NIL || compare_references(list_tail(others), cell) != 0)
			others = lappend(others, lfirst(cell));
	}
	walk.found.others = others;
	return walk.found;
}
