/*
 * keyed.h
 *		Tracking whether statements run under a key, and checking those that do.
 */
#ifndef IDEMKEY_ONCE_KEYED_H
#define IDEMKEY_ONCE_KEYED_H

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

#include "compat.h"
#include "ledger/record.h"

/* The work to do if a key proves to be new */
typedef struct KeyedWrite
{
	Jsonb *(*apply)(void *arg); /* does the write, and returns its result */
	void *arg;
	int shaped_levels; /* passed to result_pack() with that result */
} KeyedWrite;

extern void keyed_init(void);
extern Jsonb *keyed_apply(const RecordId *id, const KeyedWrite *write);
extern void keyed_from_now(const RecordId *id);
extern bool keyed_now(void);
pg_noreturn extern void keyed_refuse_table(const char *kind, Oid table);
extern void keyed_check_scope(const RecordId *id, Oid table, AclMode access);
extern void keyed_check_reads(const List *permissions);

#endif /* IDEMKEY_ONCE_KEYED_H */
