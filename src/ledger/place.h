/*
 * place.h
 *		Finding an effect's rows where this session last saw them.
 */
#ifndef IDEMKEY_PLACE_H
#define IDEMKEY_PLACE_H

#include "ledger/record.h"

/* The places of one table's rows, by the hash of their keys */
typedef struct Places
{
	int scope_column; /* these two count from zero */
	int key_column;
	ItemPointerData tids[1024];
} Places;

extern void place_note(Places *places, const RecordId *id, ItemPointerData tid);
extern HeapTuple place_find(Places *places, Relation relation,
							const RecordId *id, Snapshot snapshot);

#endif /* IDEMKEY_PLACE_H */
