/*
 * step.h
 *		What one statement does.  Rules read this, and seldom the statement.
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
	CHANGE_REPLACE, /* OR REPLACE met an existing one */
	CHANGE_DROP,
	CHANGE_RENAME, /* also SET SCHEMA */

	/* Of a column */
	CHANGE_RETYPE,
	CHANGE_SET_NOT_NULL,  /* also by a primary key; only if it was nullable */
	CHANGE_DROP_NOT_NULL, /* unless it is known to have been nullable */
	CHANGE_SET_DEFAULT,
	CHANGE_DROP_DEFAULT, /* or identity; unless it is known to have had none */

	/* Of a constraint that was not valid, or is assumed */
	CHANGE_VALIDATE,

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
	CHANGE_ATTACH, /* this and the next are of the partition */
	CHANGE_DETACH,
	CHANGE_DISABLE_TRIGGERS,
	CHANGE_ENABLE_TRIGGERS
} ChangeKind;

/* The model has been changed already.  What it was before is here. */
typedef struct Change
{
	ChangeKind kind;
	Object *object;

	/*
	 * The smallest part of the statement that says it all: a Constraint, an
	 * AlterTableCmd, the ColumnDef of a new column, an UpdateStmt, a MergeStmt
	 * (one change for each action), the FuncCall of setval(), and so on.
	 */
	Node *node;

	bool unnamed;		  /* CREATE: the server chooses the name */
	const char *old_name; /* RENAME, RENAME_LABEL */
	Object *old_owner;	  /* RENAME */
	ColumnType old_type;  /* RETYPE */
	const char *label;	  /* ADD_LABEL, RENAME_LABEL */
	bool whole_table;	  /* UPDATE, DELETE: not limited to a few rows */

	/*
	 * DROP, TRUNCATE with CASCADE: the other objects that go, without their
	 * parts.  They get no changes of their own.
	 */
	bool cascade;
	List *cascaded;
} Change;

typedef struct TableLock
{
	Table *table;
	LOCKMODE mode;
	Place place; /* of the statement that took it */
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

/* A pass over a whole table, whether that is new or not */
typedef struct Work
{
	WorkKind kind;
	WorkCause cause;
	Table *table;
	Object *subject; /* the column, constraint, index or domain, if any */
	Node *node;		 /* as in a Change */
	const char *assumption; /* a clause, if this is only the worse case */
} Work;

/* The migration's own session.  Each file starts a new one. */
typedef struct LintSession
{
	bool in_block; /* a transaction block is open */
	List *locks;   /* TableLocks that stop writers, this step's included: the
					  strongest on each table that is not new */
	bool lock_timeout; /* is set, and not to zero */
	bool replica_role; /* session_replication_role is replica */
} LintSession;

/* All but the Objects and the session is freed after the statement. */
typedef struct Step
{
	const SourceStatement *source;
	const LintSession *session;
	List *changes;
	List *locks; /* TableLocks that it takes */
	List *work;

	/*
	 * A second run fails here: it makes, without IF NOT EXISTS or the like, an
	 * object that will exist, or it needs one that it drops or renames.  Never
	 * set under a condition, or under a handler that may catch the error.
	 * An earlier step, such as DROP IF EXISTS, can still clear the way.
	 */
	List *conflicts; /* the Changes that cannot be made twice */

	const char *outside_block; /* the command's name, if a block forbids it */

	/*
	 * A transaction starts with this step, or ends with it.  A DO outside a
	 * block is one transaction with its statements, and only the next step's
	 * "begins" tells that it has ended.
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
