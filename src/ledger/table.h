/*
 * table.h
 *		Direct access to the extension's own tables.
 */
#ifndef IDEMKEY_TABLE_H
#define IDEMKEY_TABLE_H

#include "access/genam.h"
#include "utils/rel.h"

typedef enum OwnTable
{
	TABLE_LEDGER,
	TABLE_PROGRESS,
	TABLE_SHAPE,
	TABLE_POLICY,
	TABLE_REVOKED,
	TABLE_AUDIT,
	TABLE_COUNT
} OwnTable;

/* Their columns, as the *.sql files here declare them, counted from zero */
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
	PROGRESS_COLUMNS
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

extern void own_tables_init(void);
extern uint64 own_table_generation(OwnTable table);
extern Relation own_table_open(OwnTable table, LOCKMODE mode);
extern SysScanDesc own_table_scan(Relation relation, Snapshot snapshot,
								  int nkeys, ScanKey keys);
extern void own_table_put(OwnTable table, ItemPointer old, const Datum *values,
						  const bool *nulls);
extern void own_table_delete(OwnTable table, ItemPointer row);

#endif /* IDEMKEY_TABLE_H */
