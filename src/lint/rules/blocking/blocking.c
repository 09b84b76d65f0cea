/*
 * blocking.c
 *		The blocking hazard: a pass over a whole table, under a lock that
 *		blocks writers.
 *
 * The Step lists a statement's Work and its locks.  Work on a table that the
 * statement itself has locked is reported by its kind: a rewrite, an index
 * build or a validation.  Any other Work is harmless by itself.  We report it,
 * as work-under-lock, only if the transaction holds a blocking lock on some
 * table while it runs.  All such Work in a transaction has the one cause, and
 * so makes one finding.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "lint/fix/nonblocking.h"
#include "lint/model/describe.h"
#include "lint/model/lock_names.h"
#include "lint/model/lookup.h"
#include "lint/rules/detectors.h"

static const RuleId rule_of_kind[] = {
	[WORK_REWRITE] = RULE_TABLE_REWRITE,
	[WORK_INDEX] = RULE_BLOCKING_INDEX,
	[WORK_VALIDATION] = RULE_CONSTRAINT_SCAN,
	[WORK_QUERY] = RULE_WORK_UNDER_LOCK,
};

static const char *const verb_of_kind[] = {
	[WORK_REWRITE] = "rewrites",
	[WORK_INDEX] = "builds an index on",
	[WORK_VALIDATION] = "checks every row of",
	[WORK_QUERY] = "can read all of",
};

/*
 * How a message begins, for each cause.  If there is a fallback, the words are
 * followed by the Work's subject, or by the fallback if it has none.
 */
static const struct
{
	const char *words;
	const char *fallback; /* NULL if the words are enough */
} cause_phrases[] = {
	[CAUSE_TYPE_CHANGE] = {"Changing the type of"},
	[CAUSE_VOLATILE_DEFAULT] = {"Giving each row its own value for",
								"a column"},
	[CAUSE_GENERATED_COLUMN] = {"Computing generated", "values"},
	[CAUSE_DOMAIN_COLUMN] = {"Applying a domain's constraints to", "a column"},
	[CAUSE_STORAGE] = {"The change of storage"},
	[CAUSE_REORGANIZE] = {"This command"},
	[CAUSE_REFRESH] = {"The refresh"},
	[CAUSE_CREATE_INDEX] = {"This statement"},
	[CAUSE_REINDEX] = {"REINDEX"},
	[CAUSE_KEY] = {"Adding", "the key"},
	[CAUSE_CHECK] = {"Adding", "the check"},
	[CAUSE_FOREIGN_KEY] = {"Enforcing", "the foreign key"},
	[CAUSE_NOT_NULL] = {"Setting NOT NULL on", "a column"},
	[CAUSE_VALIDATE] = {"Validating", "the constraint"},
	[CAUSE_DOMAIN_CONSTRAINT] = {"Enforcing a constraint of", "a domain"},
	[CAUSE_ATTACH] = {"Attaching the partition"},
	[CAUSE_DEFAULT_PARTITION] = {"Adding a partition beside the default one"},
	[CAUSE_QUERY] = {"This statement"},
};

/* Work, and the lock that makes it harmful */
typedef struct Stall
{
	RuleId rule;
	const Work *work;
	const TableLock *lock;
	bool is_small; /* is the Work's table small? */
} Stall;

typedef struct BlockingState
{
	int transaction;	/* its number, used as a finding's cause */
	int harmless_locks; /* how many session locks are known to be harmless */
} BlockingState;

/* Is a Work on small tables?  A refresh reads those under its view. */
static bool
is_short(const Deploy *deploy, const Work *work)
{
	List *tables = list_make1(work->table);

	for (int i = 0; i < list_length(tables); i++)
	{
		const Table *table = list_nth(tables, i);
		bool is_read_through = work->cause == CAUSE_REFRESH &&
							   (i == 0 || table->object.kind == OBJECT_VIEW);

		if (i == 0 && table_is_named_small(deploy, table))
			return true;
		if ((i == 0 || !is_read_through) && !table_is_small(deploy, table))
			return false;
		foreach_object (Object, used,
						is_read_through ? table->object.uses : NIL, OBJECT_ANY)
			if (kind_is_table(used->kind))
				tables = list_append_unique_ptr(tables, used);
	}
	return true;
}

/* Does the lock keep the running application from writing? */
static bool
is_harmful(Model *model, const TableLock *lock)
{
	const Object *table = &lock->table->object;

	if (!lock_stops_writers(lock->mode) || object_is_new(model, table) ||
		table->kind == OBJECT_VIEW)
		return false;

	/* A lock on a dropped table blocks nobody, unless another has its name. */
	return !table->dropped ||
		   find_relation_in(model, table->owner, table->name) != NULL;
}

/*
 * If the step takes a harmful lock on the table or an ancestor, return the
 * strongest lock that the transaction now holds on that table.
 */
static const TableLock *
own_lock(Model *model, const Step *step, const Table *table)
{
	for (; table != NULL; table = table->parent)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_ptr (const TableLock, lock, step->locks)
			if (lock->table == table && is_harmful(model, lock))
				return table->held;
	}
	return NULL;
}

/*
 * Find the heaviest Work on a table that the step has itself locked.  Work on a
 * table that may be large outranks Work on a small one.  If there is none, the
 * Stall's lock is NULL.
 */
static Stall
own_stall(const Deploy *deploy, const Step *step)
{
	Stall worst = {RULE_WORK_UNDER_LOCK, .is_small = true};

	foreach_ptr (const Work, work, step->work)
	{
		Stall stall = {rule_of_kind[work->kind], work};

		if (stall.rule == RULE_WORK_UNDER_LOCK ||
			object_is_new(deploy->model, &work->table->object))
			continue;
		stall.is_small = is_short(deploy, work);
		if (stall.is_small == worst.is_small ? stall.rule >= worst.rule
											 : stall.is_small)
			continue;
		stall.lock = own_lock(deploy->model, step, work->table);
		if (stall.lock != NULL)
			worst = stall;
	}
	return worst;
}

/*
 * Find Work on a table that may be large: an existing table if possible, or
 * else a new one that was filled from another.  Failing those, take a small
 * one.
 */
static const Work *
long_work(const Deploy *deploy, const Step *step)
{
	const Work *on_copy = NULL;
	const Work *on_small = NULL;

	foreach_ptr (const Work, work, step->work)
	{
		if (work->table->object.kind == OBJECT_VIEW &&
			work->table->object.uses != NIL)
			continue;
		if (object_is_new(deploy->model, &work->table->object))
			on_copy =
				on_copy == NULL && work->table->held_rows ? work : on_copy;
		else if (!is_short(deploy, work))
			return work;
		else if (on_small == NULL)
			on_small = work;
	}
	return on_copy != NULL ? on_copy : on_small;
}

/* Find a harmful lock that the transaction holds, on this table if possible. */
static const TableLock *
held_lock(Model *model, BlockingState *state, const List *locks,
		  const Table *table)
{
	if (table->held != NULL && is_harmful(model, table->held))
		return table->held;

	for (; state->harmless_locks < list_length(locks); state->harmless_locks++)
		if (is_harmful(model, list_nth(locks, state->harmless_locks)))
			return list_nth(locks, state->harmless_locks);
	return NULL;
}

/* Append the words that begin a message: what causes the Work. */
static void
append_cause(StringInfo message, const Work *work)
{
	const char *fallback = cause_phrases[work->cause].fallback;

	appendStringInfoString(message, cause_phrases[work->cause].words);
	if (work->cause == CAUSE_TYPE_CHANGE)
		appendStringInfo(
			message, " column %s",
			quote_identifier(castNode(AlterTableCmd, work->node)->name));
	else if (fallback != NULL)
		appendStringInfo(message, " %s",
						 work->subject ? object_describe(work->subject)
									   : fallback);
}

/* Return the message that says what the Work does, and whom its lock stops. */
static const char *
stall_message(const Deploy *deploy, const Stall *stall)
{
	const Work *work = stall->work;
	const TableLock *lock = stall->lock;
	StringInfo message = makeStringInfo();

	append_cause(message, work);
	if (work->subject != NULL && work->subject->kind == OBJECT_INDEX)
		appendStringInfo(message, " builds %s on ",
						 object_describe(work->subject));
	else
		appendStringInfo(message, " %s ", verb_of_kind[work->kind]);
	appendStringInfoString(message, table_describe_sized(work->table));

	appendStringInfo(message, ". Meanwhile the %s lock on %s",
					 lock_mode_name(lock->mode),
					 object_describe(&lock->table->object));
	if (stall->rule == RULE_WORK_UNDER_LOCK)
		appendStringInfo(message, ", held since %s,",
						 describe_line(deploy, lock->script, lock->place.line));
	appendStringInfo(message, " stops its %s.",
					 lock->mode == AccessExclusiveLock ? "readers and writers"
													   : "writers");

	if (work->assumption != NULL)
		appendStringInfo(message, " This is the worse case: %s.",
						 work->assumption);
	return message->data;
}

/* Report the step's worst Work that runs under a harmful lock, if any. */
static void
check_step(Deploy *deploy, const Step *step, void *arg)
{
	BlockingState *state = arg;
	Stall stall = own_stall(deploy, step);
	const char *fix;
	Finding *finding;

	if (step->begins)
		*state = (BlockingState){state->transaction + 1};

	if (stall.lock != NULL)
		fix = blocking_fix(deploy, stall.work);
	else
	{
		stall.work = long_work(deploy, step);
		if (stall.work == NULL)
			return;
		stall.lock = held_lock(deploy->model, state, step->session->locks,
							   stall.work->table);
		if (stall.lock == NULL)
			return;
		stall.is_small = is_short(deploy, stall.work);
		fix = held_lock_fix(deploy, stall.work, stall.lock);
	}

	finding = report(deploy, current_site(deploy), stall.rule, fix, "%s",
					 stall_message(deploy, &stall));
	finding->is_minor = stall.is_small;
	if (stall.rule == RULE_WORK_UNDER_LOCK)
		finding->cause = state->transaction;
}

const Detector blocking_detector = {sizeof(BlockingState), check_step};
