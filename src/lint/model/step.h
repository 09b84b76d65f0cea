/*
 * step.h
 *		The Step: what one statement did to the model.  Detectors read the
 *		Step, and seldom the statement itself.
 */
#ifndef IDEMKEY_MODEL_STEP_H
#define IDEMKEY_MODEL_STEP_H

#include "storage/lockdefs.h"

#include "lint/model/model.h"
#include "lint/source/script.h"

typedef enum ChangeKind
{
	/* Of any object.  A new table's parts each get a CHANGE_CREATE too. */
	CHANGE_CREATE,
	CHANGE_REPLACE, /* OR REPLACE found an existing object */
	CHANGE_DROP,
	CHANGE_RENAME, /* also SET SCHEMA */

	/* Of a column */
	CHANGE_RETYPE,
	CHANGE_SET_NOT_NULL,  /* of a nullable column; also by a primary key */
	CHANGE_DROP_NOT_NULL, /* omitted if it was known to be nullable */
	CHANGE_SET_DEFAULT,	  /* also of a domain */
	CHANGE_DROP_DEFAULT,  /* or identity; omitted if known to have neither */

	/* Of a constraint */
	CHANGE_VALIDATE, /* one that was not valid, or is assumed */
	CHANGE_UNENFORCE,

	/* Of an enum */
	CHANGE_ADD_LABEL,
	CHANGE_RENAME_LABEL,

	/* Of a sequence or an identity column: RESTART, or a call of setval() */
	CHANGE_RESTART,

	/* Of a table.  The first three also come from MERGE, COPY and WITH. */
	CHANGE_INSERT,
	CHANGE_UPDATE,
	CHANGE_DELETE,
	CHANGE_TRUNCATE,
	CHANGE_ATTACH, /* for this and DETACH, the object is the partition */
	CHANGE_DETACH,
	CHANGE_DISABLE_TRIGGERS,
	CHANGE_ENABLE_TRIGGERS
} ChangeKind;

/*
 * One change to one object.  The model already shows the new state, so the old
 * name or type is kept here.
 */
typedef struct Change
{
	ChangeKind kind;
	Object *object;

	/*
	 * The smallest node of the statement that describes the whole change: a
	 * Constraint, an AlterTableCmd, the ColumnDef of a new column, an
	 * UpdateStmt, a MergeStmt (one change for each action), the FuncCall of
	 * setval(), and so on.
	 */
	Node *node;

	bool unnamed;		  /* CREATE: the server chooses the name */
	const char *old_name; /* RENAME, RENAME_LABEL */
	Object *old_owner;	  /* RENAME */
	ColumnType old_type;  /* RETYPE */
	const char *label;	  /* ADD_LABEL, RENAME_LABEL */
	bool whole_table;	  /* UPDATE, DELETE: not limited to a few rows */

	/*
	 * DROP or TRUNCATE with CASCADE: "cascaded" lists the other objects that
	 * are dropped or truncated, but not their parts.  Those objects get no
	 * Change of their own.
	 */
	bool cascade;
	List *cascaded;
	List *along; /* DROP of a column: the indexes and constraints that go too */
} Change;

typedef struct TableLock
{
	Table *table;
	LOCKMODE mode;
	const Script *script; /* these two: the statement that took the lock */
	Place place;
} TableLock;

typedef enum WorkKind
{
	WORK_REWRITE,
	WORK_INDEX,		 /* an index is built */
	WORK_VALIDATION, /* the rows are checked against a constraint */
	WORK_QUERY		 /* a query reads or changes rows, and not just a few */
} WorkKind;

typedef enum WorkCause
{
	CAUSE_TYPE_CHANGE,		/* any kind but WORK_QUERY */
	CAUSE_VOLATILE_DEFAULT, /* serial and identity too */
	CAUSE_GENERATED_COLUMN,
	CAUSE_DOMAIN_COLUMN, /* a new column of a domain with constraints */
	CAUSE_STORAGE,		 /* SET LOGGED, UNLOGGED, TABLESPACE, ACCESS METHOD */
	CAUSE_REORGANIZE,	 /* CLUSTER, VACUUM FULL */
	CAUSE_REFRESH,
	CAUSE_CREATE_INDEX,
	CAUSE_REINDEX,
	CAUSE_KEY, /* primary, unique or exclusion constraint */
	CAUSE_CHECK,
	CAUSE_FOREIGN_KEY,
	CAUSE_NOT_NULL,
	CAUSE_VALIDATE,
	CAUSE_DOMAIN_CONSTRAINT,
	CAUSE_ATTACH,
	CAUSE_DEFAULT_PARTITION, /* scanned when another partition is added */
	CAUSE_QUERY
} WorkCause;

/* One pass over a whole table.  It is recorded for new tables too. */
typedef struct Work
{
	WorkKind kind;
	WorkCause cause;
	Table *table;
	Object *subject; /* the column, constraint, index or domain, if any */
	Node *node;		 /* as in a Change */
	const char *assumption; /* what we assumed, if the pass may not be needed */
} Work;

/* A setting that a file has left in a session that its runner keeps */
typedef struct LeakedSetting
{
	Leak kind;
	const char *file; /* may be NULL */
	int line;
} LeakedSetting;

/*
 * The state of the database session that would run the migration.  Each file
 * starts a new session, unless its runner gives a deploy one transaction.
 */
typedef struct LintSession
{
	bool in_block; /* a transaction block is open */
	/*
	 * TableLocks held that block writers: the strongest on each table that is
	 * not new, including this step's
	 */
	List *locks;
	bool lock_timeout; /* is lock_timeout set to more than zero? */
	bool replica_role; /* session_replication_role is replica */
} LintSession;

/*
 * A Step is freed after its statement, except for the Objects and the session
 * that it points to.
 */
typedef struct Step
{
	const SourceStatement *source;
	const LintSession *session;
	List *changes;
	List *locks; /* TableLocks that it takes */
	List *work;

	/*
	 * The Changes on which a second run of the statement would fail: creating
	 * an object without IF NOT EXISTS, or dropping or renaming one without IF
	 * EXISTS.  A statement under a condition or an exception handler has none.
	 * An earlier statement, such as DROP IF EXISTS, may still prevent the
	 * failure; that is for query/name_conflicts.c to decide.
	 */
	List *conflicts;

	/* The command's name, if it cannot run in a transaction block */
	const char *outside_block;

	/* An earlier file's setting, if this is the first step to depend on it */
	const LeakedSetting *leak;

	bool may_be_absent; /* IF EXISTS, of a table that the model lacked */
	bool name_is_taken; /* does an index that it creates exist already? */

	/* The command's name, if the model does not know what it does */
	const char *unknown;

	/*
	 * Whether a transaction starts with this step, and whether one ends with
	 * it.  A DO outside a transaction block is one transaction with the
	 * statements in its body.  None of those has "commits" set; the end shows
	 * only in the next step's "begins".
	 */
	bool begins;
	bool commits;
} Step;

static inline bool
change_writes_rows(const Change *change)
{
	return change->kind == CHANGE_INSERT || change->kind == CHANGE_UPDATE ||
		   change->kind == CHANGE_DELETE || change->kind == CHANGE_TRUNCATE;
}

/* ShareLock and those above it conflict with a writer's RowExclusiveLock. */
static inline bool
lock_stops_writers(LOCKMODE mode)
{
	return mode >= ShareLock;
}

extern Change *note_change(Model *model, ChangeKind kind, void *object,
						   void *node);
extern void note_conflict(Model *model, Change *change, bool if_clause);
extern void note_work(Model *model, Work work);

#endif /* IDEMKEY_MODEL_STEP_H */
