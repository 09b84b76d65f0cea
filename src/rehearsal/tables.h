/*
 * tables.h
 *		Observing the locks, rewrites and scans of tables during a rehearsal.
 */
#ifndef IDEMKEY_REHEARSAL_TABLES_H
#define IDEMKEY_REHEARSAL_TABLES_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

extern bool tables_note_work(bool truncating);
extern void tables_note_scans(const List *nodes);
extern void tables_note_transaction_end(void);
extern void tables_reset_counts(void);
extern void tables_describe_work(StringInfo out);

#endif /* IDEMKEY_REHEARSAL_TABLES_H */
