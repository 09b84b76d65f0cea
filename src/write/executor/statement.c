/*
 * statement.c
 *		A bounded cache of prepared statements.
 *
 * Statements are found by their text and the objects that it names.  The
 * server's plan cache notices when one is out of date, but would keep its
 * parameter types, which came from columns that may since have changed.  So
 * such a statement is prepared anew.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"

#include "compat.h"
#include "write/executor/statement.h"

#define MAX_CACHED 128

static dlist_head cache = DLIST_STATIC_INIT(cache);
static int ncached;

static uint32
hash_text(const char *sql)
{
	return hash_bytes((const unsigned char *) sql, (int) strlen(sql));
}

/* The Statement itself lives in its plan source's memory. */
void
statement_release(Statement *statement)
{
	if (--statement->references == 0)
		DropCachedPlan(statement->source);
}

static void
evict(Statement *statement)
{
	dlist_delete(&statement->node);
	ncached--;
	statement_release(statement);
}

/* Was it rewritten with the row security policies of another role? */
static bool
is_another_roles(const CachedPlanSource *source)
{
	return source->dependsOnRLS && source->rewriteRoleId != GetUserId();
}

/*
 * Find a statement that is still valid.  That is reliable only if the caller
 * has locked the tables that it writes to.
 */
Statement *
statement_find(const char *sql, const List *objects)
{
	uint32 hash = hash_text(sql);
	dlist_iter iterator;

	dlist_foreach (iterator, &cache)
	{
		Statement *statement = dlist_container(Statement, node, iterator.cur);

		if (statement->hash != hash ||
			strcmp(statement->source->query_string, sql) != 0 ||
			!equal(statement->objects, objects) ||
			is_another_roles(statement->source))
			continue;
		if (!CachedPlanIsValid(statement->source))
		{
			evict(statement);
			return NULL;
		}
		dlist_move_head(&cache, &statement->node);
		return statement;
	}
	return NULL;
}

/* An error's position is in this statement, not in the one the client sent. */
static void
statement_error_context(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

RawStmt *
statement_parse(const char *sql)
{
	ErrorContextCallback context = {
		error_context_stack, statement_error_context, unconstify(char *, sql)};
	List *trees;

	error_context_stack = &context;
	trees = raw_parser(sql, RAW_PARSE_DEFAULT);
	error_context_stack = context.previous;

	if (list_length(trees) != 1)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("expected one statement, found %d", list_length(trees)),
				trees != NIL ? errhint("Use idemkey.claim() to key several.")
							 : 0);
	return linitial_node(RawStmt, trees);
}

static void
check_inferred(const Oid *types, int count)
{
	for (int i = 0; i < count; i++)
		if (types[i] == InvalidOid || types[i] == UNKNOWNOID)
			ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
					errmsg("could not determine data type of parameter $%d",
						   i + 1));
}

static CachedPlanSource *
analyze(const char *sql, int cursor_options)
{
	ErrorContextCallback context = {
		error_context_stack, statement_error_context, unconstify(char *, sql)};
	CachedPlanSource *source;
	RawStmt *tree = statement_parse(sql);
	Query *query;
	Oid *types = NULL;
	int ntypes = 0;

	error_context_stack = &context;
	source = CreateCachedPlan(tree, sql, CreateCommandTag(tree->stmt));
	query = parse_analyze_varparams(tree, sql, &types, &ntypes, NULL);
	check_inferred(types, ntypes);
	CompleteCachedPlan(source, QueryRewrite(query), NULL, types, ntypes, NULL,
					   NULL, cursor_options, false);
	error_context_stack = context.previous;
	return source;
}

/* Prepare and cache one statement, inferring its parameters as PREPARE does. */
Statement *
statement_prepare(const char *sql, const List *objects, int cursor_options)
{
	CachedPlanSource *source = analyze(sql, cursor_options);
	MemoryContext caller = MemoryContextSwitchTo(source->context);
	Statement *statement = palloc(sizeof(Statement));

	*statement = (Statement){
		.hash = hash_text(sql),
		.references = 1,
		.objects = list_copy(objects),
		.source = source,
		.parameters = palloc(source->num_params * sizeof(Parameter))};
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < source->num_params; i++)
		parameter_init(&statement->parameters[i], source->param_types[i],
					   source->context);

	/* Until now, an error would have freed it all with the caller's memory. */
	SaveCachedPlan(source);
	dlist_push_head(&cache, &statement->node);
	if (++ncached > MAX_CACHED)
		evict(dlist_tail_element(Statement, node, &cache));
	return statement;
}

/* Could the error be that of a statement whose schema has changed under it? */
static bool
is_about_schema(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return sqlstate != ERRCODE_INSUFFICIENT_PRIVILEGE &&
		   (category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
			category == ERRCODE_INVALID_SCHEMA_NAME ||
			category == ERRCODE_DATA_EXCEPTION ||
			category == ERRCODE_FEATURE_NOT_SUPPORTED ||
			category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE) &&
		   sqlstate != ERRCODE_LOCK_NOT_AVAILABLE;
}

/*
 * As statement_prepare(), but gives NULL if the statement does not fit the
 * schema.  The subtransaction writes nothing, so it gets no transaction ID.
 */
Statement *
statement_try_prepare(const char *sql, const List *objects)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Statement *volatile statement = NULL;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		statement = statement_prepare(sql, objects, 0);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (error != NULL && !is_about_schema(error->sqlerrcode))
		ReThrowError(error);
	return statement;
}
