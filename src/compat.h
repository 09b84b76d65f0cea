/*
 * compat.h
 *		Every difference between the supported server versions.
 *
 * The rest of the code is written against the newest interface.  Older servers
 * get it from here, and no other file tests PG_VERSION_NUM.
 */
#ifndef IDEMKEY_COMPAT_H
#define IDEMKEY_COMPAT_H

#if PG_VERSION_NUM < 140000 || PG_VERSION_NUM >= 190000
#error "idemkey supports PostgreSQL 14 to 18"
#endif

#if PG_VERSION_NUM < 180000
#define pg_noreturn pg_attribute_noreturn()
#endif

#ifdef FRONTEND

#include "common/jsonapi.h"

/* What a callback of the JSON parser returns */
#if PG_VERSION_NUM < 160000
typedef void JsonActionResult;
#define JSON_ACTION_RETURN() ((void) 0)
#else
typedef JsonParseErrorType JsonActionResult;
#define JSON_ACTION_RETURN() return JSON_SUCCESS
#endif

#if PG_VERSION_NUM < 170000
#define makeJsonLexContextCstringLen(lexer, json, length, encoding, escapes)   \
	makeJsonLexContextCstringLen(json, length, encoding, escapes)
#endif

#else /* !FRONTEND */

#include "access/genam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/relcache.h"

#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#define parse_analyze_varparams(tree, source, types, count, environment)       \
	parse_analyze_varparams(tree, source, types, count)
#define parse_analyze_fixedparams parse_analyze

/* There is no hook, so request shared memory at once, while preloading. */
typedef void (*shmem_request_hook_type)(void);
#define install_shmem_request(hook, next) (hook)()

/* There is no MERGE.  No node has these tags, so code for it is never run. */
#define T_MergeStmt ((NodeTag) -1)
#define T_MergeWhenClause ((NodeTag) -2)

typedef struct MergeStmt
{
	NodeTag type;
	RangeVar *relation;
	Node *sourceRelation;
	Node *joinCondition;
	List *mergeWhenClauses;
	WithClause *withClause;
} MergeStmt;

typedef struct MergeWhenClause
{
	NodeTag type;
	CmdType commandType;
	Node *condition;
	List *targetList;
	List *values;
} MergeWhenClause;

static inline void
InitMaterializedSRF(FunctionCallInfo fcinfo, bits32 flags)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;

	if (set == NULL || !IsA(set, ReturnSetInfo) ||
		!(set->allowedModes & SFRM_Materialize))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("materialize mode required, but it is not allowed in "
					   "this context"));

	caller = MemoryContextSwitchTo(set->econtext->ecxt_per_query_memory);
	get_call_result_type(fcinfo, NULL, &set->setDesc);
	set->returnMode = SFRM_Materialize;
	set->setResult = tuplestore_begin_heap(
		(set->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(caller);
}
#else
#define install_shmem_request(hook, next)                                      \
	((next) = shmem_request_hook, shmem_request_hook = (hook))
#endif

#if PG_VERSION_NUM < 160000
/* There are no soft errors, so every error is thrown. */
#define ereturn(context, value, ...) ereport(ERROR, __VA_ARGS__)

#define object_ownercheck(catalog, relation, role)                             \
	pg_class_ownercheck(relation, role)

#define object_aclcheck(catalog, function, role, mode)                         \
	pg_proc_aclcheck(function, role, mode)

/* A range table entry holds its own required privileges. */
typedef RangeTblEntry RTEPermissionInfo;
#define permissions_of(query, entry) (entry)
#define query_permissions(query) ((query)->rtable)
#define planned_permissions(plan) ((plan)->rtable)
#define query_is_permitted(query) ExecCheckRTPerms((query)->rtable, false)

typedef bool TU_UpdateIndexes;
#define TU_None false
#define TU_All true
#define ExecInsertIndexTuples(relation, slot, estate, update, no_error,        \
							  conflict, arbiters, only_summarizing)            \
	ExecInsertIndexTuples(relation, slot, estate, update, no_error, conflict,  \
						  arbiters)
#else
#include "varatt.h"

#define permissions_of(query, entry)                                           \
	getRTEPermissionInfo((query)->rteperminfos, entry)
#define query_permissions(query) ((query)->rteperminfos)
#define planned_permissions(plan) ((plan)->permInfos)
#define query_is_permitted(query)                                              \
	ExecCheckPermissions((query)->rtable, (query)->rteperminfos, false)
#endif

#if PG_VERSION_NUM < 180000
#define index_beginscan(table, index, snapshot, instrument, keys, orderings)   \
	index_beginscan(table, index, snapshot, keys, orderings)
#endif

#if PG_VERSION_NUM < 170000
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)

/* The outer loop runs once.  It is there to declare the variable. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define foreach_ptr(type, variable, list)                                      \
	for (type *variable = NULL, **variable##_once = &variable;                 \
		 variable##_once != NULL; variable##_once = NULL)                      \
		for (ForEachState variable##_at = {(list), 0};                         \
			 variable##_at.i < list_length(variable##_at.l) &&                 \
			 (variable = list_nth(variable##_at.l, variable##_at.i), true);    \
			 variable##_at.i++)
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

#if PG_VERSION_NUM < 180000
#define ExecutorRun(query, direction, count)                                   \
	ExecutorRun(query, direction, count, (count) == 0)
#define RelationGetPrimaryKeyIndex(relation, deferrable_ok)                    \
	RelationGetPrimaryKeyIndex(relation)
#endif

/* Raw parse trees */

#if PG_VERSION_NUM < 150000
#define a_const_is_null(constant) ((constant)->val.type == T_Null)
#define float_text(value) strVal(value)
#define boolean_text(value) NULL /* it is the string 't' or 'f', cast */
#define sets_access_method(command) false
#else
#define a_const_is_null(constant) ((constant)->isnull)
#define float_text(value) (((const Float *) (value))->fval)
#define boolean_text(value)                                                    \
	(!IsA(value, Boolean) ? NULL : boolVal(value) ? "t" : "f")
#define sets_access_method(command) ((command)->subtype == AT_SetAccessMethod)
#endif

#if PG_VERSION_NUM < 170000
#define CONSTRAINT_NOTNULL 'n'
#define sets_expression(command) false
#else
#define sets_expression(command) ((command)->subtype == AT_SetExpression)
#endif

#if PG_VERSION_NUM < 150000
#define has_equal_nulls(statement) false
#define index_has_equal_nulls(row) false
#else
#define has_equal_nulls(statement) ((statement)->nulls_not_distinct)
#define index_has_equal_nulls(row) ((row)->indnullsnotdistinct)
#endif

#if PG_VERSION_NUM < 180000
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define NOT_NULL_HAS_NAME false
#define says_not_enforced(clause) false
#define constraint_row_is_enforced(row) true
#define sets_enforcement(command, wanted) false
#define altered_constraint(command) (((Constraint *) (command)->def)->conname)
#define is_virtual_column(clause) false
#define has_returning(statement) ((statement)->returningList != NIL)
#else
#define NOT_NULL_HAS_NAME true
#define has_returning(statement) ((statement)->returningClause != NULL)
#define says_not_enforced(clause)                                              \
	((clause)->contype == CONSTR_ATTR_NOT_ENFORCED ||                          \
	 (((clause)->contype == CONSTR_CHECK ||                                    \
	   (clause)->contype == CONSTR_FOREIGN) &&                                 \
	  !(clause)->is_enforced))
#define constraint_row_is_enforced(row) ((row)->conenforced)
#define sets_enforcement(command, wanted)                                      \
	(((ATAlterConstraint *) (command)->def)->alterEnforceability &&            \
	 ((ATAlterConstraint *) (command)->def)->is_enforced == (wanted))
#define altered_constraint(command)                                            \
	(((ATAlterConstraint *) (command)->def)->conname)
#define is_virtual_column(clause)                                              \
	((clause)->generated_kind == ATTRIBUTE_GENERATED_VIRTUAL)
#endif

#endif /* !FRONTEND */

#endif /* IDEMKEY_COMPAT_H */
