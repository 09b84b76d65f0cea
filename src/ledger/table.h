/*
 * table.h
 *		Finding, checking and reading the extension's own tables.
 */
#ifndef IDEMKEY_TABLE_H
#define IDEMKEY_TABLE_H

#include "access/genam.h"
#include "utils/rel.h"

#include "compat.h"

typedef enum OwnTable
{
	TABLE_LEDGER,
	TABLE_PROGRESS,
	TABLE_SHAPE,
	TABLE_POLICY,
	TABLE_REVOKED,
	TABLE_AUDIT,
	TABLE_NAMESPACE,   /* since 0.2.0 */
	TABLE_FIRST_WRITE, /* since 0.2.0 */
	TABLE_OUTBOX,	   /* since 0.2.0 */
	TABLE_SCHEDULE,	   /* since 0.2.0 */
	TABLE_COUNT
} OwnTable;

/*
 * The tables' columns, counted from zero, in the order in which the *.sql files
 * in this folder declare them
 */
enum
{
	LEDGER_CREATED_AT,
	LEDGER_EXPIRES_AT,
	LEDGER_STATE,
	LEDGER_KEY,
	LEDGER_SCOPE,
	LEDGER_OPERATION,
	LEDGER_ROLE,
	LEDGER_FINGERPRINT,
	LEDGER_RESULT,
	LEDGER_SHARED_WITH, /* these two since 0.2.0 */
	LEDGER_IN_SHARED_ROLE,
	LEDGER_SCHEMAS, /* since 0.3.0 */
	LEDGER_COLUMNS
};

enum
{
	PROGRESS_DEADLINE,
	PROGRESS_ATTEMPT,
	PROGRESS_FAILURES,
	PROGRESS_FAILED,
	PROGRESS_RESOLVED,
	PROGRESS_DOWNSTREAM_KEY,
	PROGRESS_KEY,
	PROGRESS_SCOPE,
	PROGRESS_CONTEXT,
	PROGRESS_LAST_ERROR,
	PROGRESS_FIRST_ATTEMPT_AT, /* since 0.3.0 */
	PROGRESS_COLUMNS
};

enum
{
	OUTBOX_DUE_AT,
	OUTBOX_IN_DOUBT,
	OUTBOX_KEY,
	OUTBOX_SCOPE,
	OUTBOX_OPERATION,
	OUTBOX_REQUEST,
	OUTBOX_WRITER, /* since 0.3.0 */
	OUTBOX_COLUMNS
};

enum
{
	SHAPE_ID,
	SHAPE_NAMES,
	SHAPE_COLUMNS
};

enum
{
	POLICY_OPERATION,
	POLICY_RETENTION,
	POLICY_TOMBSTONE,
	POLICY_KEY_PREFIXES,
	POLICY_REQUIRE_SCOPE,
	POLICY_SHARED_WITH,
	POLICY_ON_BUSY,
	POLICY_LEASE,
	POLICY_MAX_ATTEMPTS,
	POLICY_ON_LAPSE,
	POLICY_OWNER,
	POLICY_FROZEN,
	POLICY_RETRY_FOR, /* since 0.3.0 */
	POLICY_COLUMNS
};

enum
{
	REVOKED_PREFIX,
	REVOKED_COLUMNS
};

enum
{
	AUDIT_RECORDED_AT,
	AUDIT_LOGIN,
	AUDIT_ROLE,
	AUDIT_ACTION,
	AUDIT_OPERATION,
	AUDIT_SCOPE,
	AUDIT_KEY,
	AUDIT_ATTEMPT,
	AUDIT_OUTCOME,
	AUDIT_NOTE,
	AUDIT_COLUMNS
};

enum
{
	NAMESPACE_NAME,
	NAMESPACE_SET_AT,
	NAMESPACE_COLUMNS
};

enum
{
	FIRST_WRITE_AT,
	FIRST_WRITE_COLUMNS
};

enum
{
	SCHEDULE_DUE_AT,
	SCHEDULE_FIRST_BLOCK,
	SCHEDULE_LEDGER_VERSION,
	SCHEDULE_COLUMNS
};

extern void own_tables_init(void);
extern uint64 own_tables_generation(void);
extern bool own_table_exists(OwnTable table);
extern Relation own_table_open(OwnTable table, LOCKMODE mode);
pg_noreturn extern void own_table_refuse(Relation relation, const char *defect);
extern SysScanDesc own_table_scan(Relation relation, Snapshot snapshot,
								  int nkeys, ScanKey keys);
extern Oid own_function(const char *name, int nargs, const Oid *types);
extern void own_function_call(const char *name, int nargs,
							  const char *const *arguments);
extern Oid own_schedule_function(void);
extern Oid own_take_function(void);

#endif /* IDEMKEY_TABLE_H */
