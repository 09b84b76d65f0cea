/*
 * tables.h
 *		Observing the locks, rewrites and scans of tables during a rehearsal.
 */
#ifndef IDEMKEY_REHEARSAL_TABLES_H
#define IDEMKEY_REHEARSAL_TABLES_H

#include "nodes/pg_list.h"

/* Is it DDL whose work is a query?  It may be NULL. */
static inline bool
stores_query(const Node *ddl)
{
	return ddl != NULL &&
		   (IsA(ddl, CreateTableAsStmt) || IsA(ddl, RefreshMatViewStmt));
}

/* Start to watch the tables that exist now. */
extern void tables_list(void);

/*
 * Look at each table, while the transaction still holds its locks.  "ddl" is
 * the statement that has run since the last look, or NULL if only queries have.
 * Returns true if any rows were rewritten.
 */
extern bool tables_note_work(const Node *ddl);

typedef enum PlanOrigin
{
	PLAN_OF_VALIDATION, /* DDL ran it, to check a foreign key */
	PLAN_OF_JOIN,		/* it is a client's own statement, of several tables */
	PLAN_OF_OTHER
} PlanOrigin;

/* Note a plan's full scans. */
extern void tables_note_scans(const List *nodes, PlanOrigin origin);

/* Leave out a sequential scan of our own. */
extern void tables_ignore_scan(Oid relid);

extern void tables_note_transaction_end(void);
extern void tables_reset_counts(void);

/* Describe the heaviest work on each table since the last call. */
extern const char *tables_describe_work(void);

#endif /* IDEMKEY_REHEARSAL_TABLES_H */
