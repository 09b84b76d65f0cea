/*
 * locking.c
 *		prefer-concurrently and lock-timeout: strong locks that are held only
 *		briefly, but that make other sessions queue while they are awaited.
 */
#include "postgres.h"

#include "storage/lock.h"

#include "lint/fix/fix.h"
#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/rules/detectors.h"

typedef struct LockingState
{
	bool timeout_told; /* has lock-timeout been reported in this file? */
} LockingState;

/* Did the table exist before this deploy, so that running code may use it? */
static bool
is_in_use(const Deploy *deploy, const Table *table)
{
	return !object_is_new(deploy->model, &table->object);
}

/* Could this DROP INDEX use CONCURRENTLY?  A partitioned index cannot. */
static bool
could_drop_concurrently(const Deploy *deploy, const Change *change)
{
	const Table *table = object_table(change->object);

	return change->kind == CHANGE_DROP &&
		   change->object->kind == OBJECT_INDEX && is_in_use(deploy, table) &&
		   !table->partitioned;
}

/* Report a DROP INDEX that could be concurrent.  Returns true if reported. */
static bool
check_drop_index(Deploy *deploy, const Step *step, const DropStmt *drop)
{
	const Object *first = NULL;
	const char *proviso = NULL;
	Fix fix;

	if (drop->removeType != OBJECT_INDEX || drop->concurrent)
		return false;

	fix = fix_begin();
	fix_no_transaction(&fix);
	foreach_ptr (const Change, change, step->changes)
	{
		/* CONCURRENTLY does not take CASCADE. */
		if (change->cascaded != NIL || !could_drop_concurrently(deploy, change))
		{
			proviso = "Drop the statement's other indexes as they are, and:";
			continue;
		}
		if (((TableIndex *) change->object)->unique && proviso == NULL)
			proviso = "Once another index enforces the same key:";
		first = first ? first : change->object;
		fix_sql(&fix, "DROP INDEX CONCURRENTLY IF EXISTS %s;",
				object_sql_name(change->object));
	}
	if (first == NULL)
		return false;

	report(deploy, current_site(deploy), RULE_PREFER_CONCURRENTLY,
		   proviso ? fix_as_advice(proviso, fix.text.data) : fix.text.data,
		   "Dropping %s locks %s against readers and writers.",
		   object_describe(first),
		   first->assumed ? "its table" : object_describe(first->owner));
	return true;
}

static bool
has_default_partition(const Table *table)
{
	foreach_object (Table, child, table->children, OBJECT_ANY)
	{
		if (child->is_default_partition)
			return true;
	}
	return false;
}

/*
 * Report a DETACH PARTITION that could be concurrent, which it cannot be if
 * there is a default partition.  Returns true if reported.
 */
static bool
check_detach(Deploy *deploy, const AlterTableStmt *alter)
{
	const AlterTableCmd *command = linitial(alter->cmds);
	const PartitionCmd *detach = (PartitionCmd *) command->def;
	const Table *parent;
	const Table *partition;
	Fix fix;

	if (command->subtype != AT_DetachPartition || detach->concurrent)
		return false;

	parent = find_table(deploy->model, alter->relation);
	partition = find_table(deploy->model, detach->name);
	if (parent == NULL || partition == NULL || !is_in_use(deploy, parent) ||
		partition->is_default_partition || has_default_partition(parent))
		return false;

	fix = fix_begin();
	fix_no_transaction(&fix);
	fix_sql(&fix, "ALTER TABLE %s DETACH PARTITION %s CONCURRENTLY;",
			object_sql_name(&parent->object),
			object_sql_name(&partition->object));
	report(
		deploy, current_site(deploy), RULE_PREFER_CONCURRENTLY,
		fix_as_advice(
			"This also gives the table a check of its old bounds, which you may then drop:",
			fix.text.data),
		"Detaching %s locks %s against readers and writers.",
		object_describe(&partition->object), object_describe(&parent->object));
	return true;
}

/* Check for prefer-concurrently.  Returns true if it was reported. */
static bool
check_concurrently(Deploy *deploy, const Step *step)
{
	Node *tree = step->source->tree;

	if (IsA(tree, DropStmt))
		return check_drop_index(deploy, step, (DropStmt *) tree);
	return IsA(tree, AlterTableStmt) &&
		   check_detach(deploy, (AlterTableStmt *) tree);
}

/* Return the strongest lock that the step may have to wait for, or NULL. */
static const TableLock *
awaited_lock(const Deploy *deploy, const Step *step)
{
	const Node *tree = step->source->tree;
	const TableLock *strongest = NULL;

	if (IsA(tree, LockStmt) && ((LockStmt *) tree)->nowait)
		return NULL;

	foreach_ptr (const TableLock, lock, step->locks)
		if (lock_stops_writers(lock->mode) && is_in_use(deploy, lock->table) &&
			(strongest == NULL || lock->mode > strongest->mode))
			strongest = lock;
	return strongest;
}

/* Report that a step waits for a lock with no lock_timeout. */
static void
report_timeout(Deploy *deploy, const Step *step, const TableLock *lock)
{
	Fix fix = fix_begin();

	fix_comment(&fix, "Put this first, and retry the file if it times out.");
	fix_sql(&fix, "SET %slock_timeout = '5s';",
			step->session->in_block ? "LOCAL " : "");
	report(deploy, current_site(deploy), RULE_LOCK_TIMEOUT, fix.text.data,
		   "With no lock_timeout, this waits as long as it must for %s on %s, "
		   "and %s queue behind it.",
		   GetLockmodeName(DEFAULT_LOCKMETHOD, lock->mode),
		   object_describe(&lock->table->object),
		   lock->mode == AccessExclusiveLock ? "readers and writers"
											 : "writers");
}

/* Check a step for prefer-concurrently and lock-timeout. */
static void
locking_step(Deploy *deploy, const Step *step, void *arg)
{
	LockingState *state = arg;
	const TableLock *lock;
	bool outranked;

	if (step->source->kind != SOURCE_STATEMENT)
		return;

	outranked = check_concurrently(deploy, step);
	if (state->timeout_told || step->session->lock_timeout ||
		(lock = awaited_lock(deploy, step)) == NULL)
		return;

	/*
	 * We report lock-timeout once in a file.  This finding does not count if
	 * prefer-concurrently will hide it.
	 */
	report_timeout(deploy, step, lock);
	state->timeout_told = !outranked;
}

static void
locking_end_file(Deploy *deploy, void *state)
{
	((LockingState *) state)->timeout_told = false;
}

const Detector locking_detector = {.state_size = sizeof(LockingState),
								   .step = locking_step,
								   .end_file = locking_end_file};
