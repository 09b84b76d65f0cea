/*
 * schedule.h
 *		When purge must next read each part of the ledger.
 */
#ifndef IDEMKEY_SCHEDULE_H
#define IDEMKEY_SCHEDULE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

/* An extent is this many blocks of the ledger, or about 800 records. */
#define EXTENT_BLOCKS ((BlockNumber) 16)

/* A row of the schedule: an extent may have a record that expires at due_at. */
typedef struct Reminder
{
	TimestampTz due_at;
	BlockNumber first_block;
	ItemPointerData tid;
} Reminder;

extern void schedule_init(void);
extern void schedule_note(BlockNumber block, TimestampTz expiry);
extern List *schedule_find_due(TimestampTz from, TimestampTz until,
							   int max_extents, List **extents);
extern void schedule_remove(const List *reminders);
extern char *schedule_ledger_version(Relation ledger);
extern bool schedule_is_complete(const char *version);
extern void schedule_mark_complete(const char *version);

#endif /* IDEMKEY_SCHEDULE_H */
