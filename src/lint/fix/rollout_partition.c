/*
 * rollout_partition.c
 *		Adding a partition without scanning it or the default partition.
 *
 * The server skips either scan if a validated CHECK constraint implies its
 * outcome.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "lint/fix/rollout.h"

/* Write FOR VALUES IN as a condition on "key", or NULL if it includes NULL. */
static const char *
list_condition(const char *key, Snippet bound)
{
	Snippet values = snippet_in_parentheses(bound);

	if (snippet_find(values, "null") < values.count)
		return NULL;
	return psprintf("%s IS NOT NULL AND %s IN (%s)", key, key,
					snippet_sql(values));
}

/* Write FOR VALUES FROM ... TO as a condition on the column "key". */
static const char *
range_condition(const char *key, Snippet bound)
{
	Snippet lower = snippet_in_parentheses(bound);
	Snippet upper = snippet_in_parentheses(snippet_after(bound, "to"));
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "%s IS NOT NULL", key);
	if (!snippet_has(lower, 0, "minvalue"))
		appendStringInfo(sql, " AND %s >= %s", key, snippet_sql(lower));
	if (!snippet_has(upper, 0, "maxvalue"))
		appendStringInfo(sql, " AND %s < %s", key, snippet_sql(upper));
	return sql->data;
}

/*
 * Write a partition's bound as a SQL condition.  Returns NULL unless the
 * partition key is one plain column.
 */
static const char *
bound_condition(const Rollout *rollout, const Table *parent,
				const PartitionBoundSpec *bound)
{
	Snippet text =
		snippet_from(rollout->statement,
					 snippet_position(rollout->statement, bound->location));
	const Object *column;

	if (bound->is_default || parent->parent != NULL ||
		list_length(parent->partition_key) != 1)
		return NULL;
	column = linitial(parent->partition_key);
	if (column == NULL)
		return NULL;

	if (bound->listdatums != NIL)
		return list_condition(quote_identifier(column->name), text);
	if (bound->lowerdatums != NIL)
		return range_condition(quote_identifier(column->name), text);
	return NULL;
}

/*
 * Add the SQL that avoids one Work.  If we cannot write that SQL, add advice
 * instead, and return false.
 */
static bool
rollout_partition_work(Rollout *rollout, const Work *work,
					   const char *condition)
{
	const char *table = table_sql(work->table);
	bool is_default = work->cause == CAUSE_DEFAULT_PARTITION;

	if (work->kind == WORK_INDEX)
		rollout_advice(
			rollout,
			"Give %s each index and key that its parent has, building "
			"them concurrently.",
			table);
	else if (work->cause == CAUSE_FOREIGN_KEY)
		rollout_advice(
			rollout,
			"Give %s each foreign key that its parent has, NOT VALID, "
			"and validate them in a later deploy.",
			table);
	else if (condition == NULL)
		rollout_advice(rollout,
					   "Give %s a NOT VALID check that its rows are %s the new "
					   "bounds, and validate it in a later deploy.",
					   table, is_default ? "outside" : "within");
	else
	{
		rollout_proof(rollout, work->table,
					  makeObjectName(work->table->object.name, NULL, "bounds"),
					  is_default ? psprintf("NOT (%s)", condition) : condition);
		return true;
	}
	return false;
}

/* Add the safe form of ATTACH PARTITION, or CREATE TABLE ... PARTITION OF. */
void
rollout_partition(Rollout *rollout, const Table *parent,
				  const PartitionBoundSpec *bound)
{
	const char *condition = bound_condition(rollout, parent, bound);
	const Work *previous = NULL;
	bool complete = true;

	foreach_ptr (const Work, work, rollout->step->work)
	{
		if (previous != NULL && previous->table == work->table &&
			previous->kind == work->kind && previous->cause == work->cause)
			continue;
		previous = work;
		if (!object_is_new(rollout->model, &work->table->object))
			complete &= rollout_partition_work(rollout, work, condition);
	}

	if (complete)
		rollout_sql(rollout, STAGE_FINISH, "%s;",
					snippet_sql(rollout->statement));
	else
	{
		/* The user will run the statement later, so keep the CHECKs. */
		rollout->stages[STAGE_TIDY] = fix_begin();
		rollout_advice(rollout, "Then this reads no rows: %s;",
					   snippet_sql(rollout->statement));
	}
}
