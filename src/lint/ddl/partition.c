/*
 * partition.c
 *		Partitions and inheritance.
 *
 * A table that is attached is scanned against its bound, and any default
 * partition is scanned for rows that would now belong to the new partition.
 * Either scan is skipped if the table's own constraints imply the result.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/ddl/implication.h"
#include "lint/ddl/index.h"
#include "lint/ddl/partition.h"
#include "lint/ddl/session.h"
#include "lint/ddl/table.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/partition_bound.h"
#include "lint/model/state.h"
#include "lint/model/term.h"

static Table *
default_partition(const Table *parent)
{
	foreach_object (Table, child, parent->children, OBJECT_ANY)
	{
		if (child->is_default_partition)
			return child;
	}
	return NULL;
}

/*
 * Record a scan of each leaf table under work.table, except those whose
 * constraints imply the condition.
 */
static void
check_rows(Model *model, const Term *condition, Work work)
{
	if (table_proves(model, work.table, condition))
		return;
	if (!work.table->partitioned || work.table->children == NIL)
		note_work(model, work);
	foreach_object (Table, child,
					work.table->partitioned ? work.table->children : NIL,
					OBJECT_ANY)
	{
		Work below = work;

		below.table = child;
		check_rows(model, condition, below);
	}
}

/* Make a table a partition, and record the scan of any default partition. */
static void
join_parent(Model *model, Table *partition, Table *parent,
			const PartitionBoundSpec *bound, void *node)
{
	Table *fallback = default_partition(parent);

	partition->bound = term_keep(model, bound_from_raw(model, parent, bound));
	if (fallback != NULL && partition->bound != NULL)
	{
		lock_family(model, fallback, AccessExclusiveLock);
		check_rows(model,
				   term_make(TERM_NOT, NULL, list_make1(partition->bound)),
				   (Work){WORK_VALIDATION, CAUSE_DEFAULT_PARTITION, fallback,
						  &partition->object, node});
	}
	parent->partitioned = true;
	partition->is_default_partition = bound->is_default;
	table_inherit(model, partition, parent);
}

/* Apply the PARTITION OF clause of CREATE TABLE. */
void
partition_create(Model *model, Table *partition, Table *parent,
				 CreateStmt *statement)
{
	lock_table(model, parent, AccessExclusiveLock);
	table_copy_parts(model, partition, parent,
					 CREATE_TABLE_LIKE_ALL & ~CREATE_TABLE_LIKE_INDEXES);
	foreach_object (TableIndex, index, parent->object.parts, OBJECT_INDEX)
		index_give(model, partition, index);
	join_parent(model, partition, parent, statement->partbound, statement);
}

/*
 * Has the table a valid foreign key with the same columns, target and actions?
 */
static bool
has_foreign_key_like(const Table *table, const TableConstraint *wanted)
{
	foreach_object (TableConstraint, key, table->object.parts,
					OBJECT_TABCONSTRAINT)
	{
		if (key->referenced == wanted->referenced && key->valid &&
			key->on_delete == wanted->on_delete &&
			key->on_update == wanted->on_update &&
			columns_correspond(key->columns, wanted->columns))
			return true;
	}
	return false;
}

/*
 * Does every partition of the table already have a valid foreign key like this?
 * Then the server attaches those keys and validates nothing.
 */
bool
partitions_have_key(const Table *table, const TableConstraint *key)
{
	check_stack_depth();
	foreach_object (Table, child, table->children, OBJECT_TABLE)
	{
		if (!has_foreign_key_like(child, key) &&
			!partitions_have_key(child, key))
			return false;
	}
	return table->partitioned && table->children != NIL;
}

/* A partition gets the parent's indexes and foreign keys that it lacks. */
static void
adopt_parts(Model *model, const Table *parent, Work work)
{
	foreach_object (TableIndex, index, parent->object.parts, OBJECT_INDEX)
	{
		if (index_give(model, work.table, index))
			note_work(model, (Work){WORK_INDEX, CAUSE_ATTACH, work.table,
									&index->object, work.node});
	}
	foreach_object (TableConstraint, key, parent->object.parts,
					OBJECT_TABCONSTRAINT)
	{
		if (key->referenced == NULL)
			continue;
		lock_family(model, key->referenced, ShareRowExclusiveLock);
		work.subject = &key->object;
		work.cause = CAUSE_FOREIGN_KEY;
		if (!has_foreign_key_like(work.table, key) &&
			!partitions_have_key(work.table, key))
			note_work(model, work);
	}
}

void
apply_attach(Model *model, Table *parent, AlterTableCmd *command)
{
	PartitionCmd *attach = castNode(PartitionCmd, command->def);
	Table *partition = ensure_table(model, attach->name);
	Work work = {WORK_VALIDATION, CAUSE_ATTACH, partition,
				 .node = (Node *) command};
	const Term *condition;

	if (attach->bound == NULL || makes_circle(partition, parent))
		return;
	lock_family(model, partition, AccessExclusiveLock);
	note_conflict(model, note_change(model, CHANGE_ATTACH, partition, command),
				  false);
	adopt_parts(model, parent, work);

	if (partition->object.assumed || parent->object.assumed)
		work.assumption =
			"the tables are not known, and no check is taken to prove the bound";

	join_parent(model, partition, parent, attach->bound, command);
	condition = bound_with_ancestors(partition);
	if (condition != NULL)
		check_rows(model, condition, work);
}

/*
 * When a partition is detached, the server scans every table that references
 * its ancestors, to check that no row refers to the departing rows.
 */
static void
check_references(Model *model, const Table *parent, AlterTableCmd *command,
				 LOCKMODE mode)
{
	for (; parent != NULL; parent = parent->parent)
	{
		foreach_object (TableConstraint, key, parent->object.users,
						OBJECT_TABCONSTRAINT)
		{
			Table *referencing = object_table(&key->object);

			if (key->referenced != parent)
				continue;
			lock_table(model, referencing, mode);
			note_work(model,
					  (Work){WORK_VALIDATION, CAUSE_FOREIGN_KEY, referencing,
							 &key->object, (Node *) command});
		}
	}
}

/* Detach a partition's indexes from those of its parent. */
static void
release_indexes(Table *partition)
{
	foreach_object (TableIndex, index, partition->object.parts, OBJECT_INDEX)
	{
		if (index->parent == NULL)
			continue;
		object_unuse(&index->object, &index->parent->object);
		index->parent = NULL;
	}
}

void
apply_detach(Model *model, Table *parent, AlterTableCmd *command)
{
	PartitionCmd *detach = castNode(PartitionCmd, command->def);
	Table *partition = ensure_table(model, detach->name);
	Table *fallback = default_partition(parent);

	if (detach->concurrent)
		model->step->outside_block = "DETACH PARTITION CONCURRENTLY";
	else
	{
		lock_family(model, partition, AccessExclusiveLock);
		if (fallback != NULL)
			lock_table(model, fallback, AccessExclusiveLock);
	}
	note_conflict(model, note_change(model, CHANGE_DETACH, partition, command),
				  false);
	check_references(model, parent, command,
					 detach->concurrent ? ShareLock : AccessExclusiveLock);
	release_indexes(partition);
	table_disinherit(partition, parent);
}
