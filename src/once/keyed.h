/*
 * keyed.h
 *		What holds for every statement that runs under a key.
 */
#ifndef IDEMKEY_ONCE_KEYED_H
#define IDEMKEY_ONCE_KEYED_H

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

#include "ledger/record.h"

/* The write that a key stands for */
typedef struct KeyedWrite
{
	Jsonb *(*apply)(void *arg);
	void *arg;
	int shaped_levels; /* of its result; see result_pack() */
} KeyedWrite;

extern void keyed_init(void);
extern Jsonb *keyed_apply(const RecordId *id, const KeyedWrite *write);
extern void keyed_from_now(const RecordId *id);
extern bool keyed_now(void);
extern void keyed_check_scope(const RecordId *id, Oid table, AclMode access);
extern void keyed_check_reads(const List *permissions);

#endif /* IDEMKEY_ONCE_KEYED_H */
