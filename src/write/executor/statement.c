/*
 * statement.c
 *		A cache of prepared statements, bounded by its memory.
 *
 * The cache key is a statement's text and the OIDs of the objects that it
 * names.  When DDL invalidates a statement, the server's plan cache would
 * analyse it again but keep its parameter types.  Those were inferred from
 * columns whose types may have changed, so we discard an invalidated statement
 * and prepare it afresh.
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
#include "utils/memutils.h"

#include "compat.h"
#include "write/executor/statement.h"

/* An insert into a narrow table takes about 20 kB. */
#define MAX_CACHE_BYTES ((Size) 32 * 1024 * 1024)
#define BUCKETS 1024

static dlist_head by_use = DLIST_STATIC_INIT(by_use);
static dlist_head buckets[BUCKETS]; /* a zeroed list is empty */
static Size cache_bytes;

static uint32
hash_text(const char *sql)
{
	return hash_bytes((const unsigned char *) sql, (int) strlen(sql));
}

static bool
is_cached(const Statement *statement)
{
	return statement->bytes > 0;
}

/*
 * Free a statement once it is neither cached nor running.  The Statement is
 * allocated in its CachedPlanSource's context, so DropCachedPlan() frees both.
 */
static void
free_if_unused(Statement *statement)
{
	if (!is_cached(statement) && statement->runs == 0)
		DropCachedPlan(statement->source);
}

static void
evict(Statement *statement)
{
	dlist_delete(&statement->in_bucket);
	dlist_delete(&statement->in_use_order);
	cache_bytes -= statement->bytes;
	statement->bytes = 0;
	free_if_unused(statement);
}

/*
 * Count a cached statement's memory, with that of its generic plan.  Then evict
 * the least recently used of the others until the cache is small enough.
 */
static void
account_for(Statement *statement)
{
	const CachedPlanSource *source = statement->source;

	cache_bytes -= statement->bytes;
	statement->bytes = MemoryContextMemAllocated(source->context, true);
	if (source->gplan != NULL)
		statement->bytes +=
			MemoryContextMemAllocated(source->gplan->context, true);
	statement->generation = source->generation;
	cache_bytes += statement->bytes;

	dlist_move_head(&by_use, &statement->in_use_order);
	while (cache_bytes > MAX_CACHE_BYTES &&
		   dlist_has_next(&by_use, &statement->in_use_order))
		evict(dlist_tail_element(Statement, in_use_order, &by_use));
}

/* End a run of a statement, which may have planned it or had it evicted. */
void
statement_release(Statement *statement)
{
	statement->runs--;
	if (is_cached(statement) &&
		statement->generation != statement->source->generation)
		account_for(statement);
	free_if_unused(statement);
}

/*
 * Was the statement rewritten with another role's row-level security policies?
 */
static bool
is_another_roles(const CachedPlanSource *source)
{
	return source->dependsOnRLS && source->rewriteRoleId != GetUserId();
}

/*
 * Return the cached statement with this text and these objects, or NULL if
 * there is none or it has been invalidated.  The answer is reliable only if the
 * caller has locked the tables that the statement writes, since taking those
 * locks is what processes pending invalidations.
 */
Statement *
statement_find(const char *sql, const List *objects)
{
	uint32 hash = hash_text(sql);
	dlist_iter iterator;

	dlist_foreach (iterator, &buckets[hash % BUCKETS])
	{
		Statement *statement =
			dlist_container(Statement, in_bucket, iterator.cur);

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
		dlist_move_head(&by_use, &statement->in_use_order);
		return statement;
	}
	return NULL;
}

/*
 * Error context callback.  Report an error's cursor position against the
 * statement "sql", rather than against the outer query that the client sent.
 */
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

/* Parse "sql", which must hold exactly one statement, to a raw parse tree. */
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

/* Parse, analyse and rewrite a statement, giving an unsaved plan source. */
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

/*
 * Prepare a statement and add it to the cache, evicting the least recently used
 * if the cache is full.  Parameter types are inferred as PREPARE infers them.
 */
Statement *
statement_prepare(const char *sql, const List *objects, int cursor_options)
{
	CachedPlanSource *source = analyze(sql, cursor_options);
	MemoryContext caller = MemoryContextSwitchTo(source->context);
	Statement *statement = palloc(sizeof(Statement));

	*statement = (Statement){
		.hash = hash_text(sql),
		.objects = list_copy(objects),
		.source = source,
		.parameters = palloc(source->num_params * sizeof(Parameter))};
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < source->num_params; i++)
		parameter_init(&statement->parameters[i], source->param_types[i],
					   source->context);

	/*
	 * Make the statement long-lived only now, so that an error above frees it
	 * along with the caller's memory context.
	 */
	SaveCachedPlan(source);
	dlist_push_head(&buckets[statement->hash % BUCKETS], &statement->in_bucket);
	dlist_push_head(&by_use, &statement->in_use_order);
	account_for(statement);
	return statement;
}

/*
 * Could a schema change cause this error in a statement that used to be valid?
 * Permission errors and lock timeouts do not count.
 */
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
 * Like statement_prepare(), but return NULL if analysis fails with an error
 * that a schema change could explain.  The subtransaction that catches the
 * error writes nothing, so it uses no transaction ID.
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
