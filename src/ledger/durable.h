/*
 * durable.h
 *		Making a replay as durable as a first write.
 */
#ifndef IDEMKEY_DURABLE_H
#define IDEMKEY_DURABLE_H

extern void durable_init(void);
extern void durable_rely_on(TransactionId writer);
extern void durable_flush_commit(void);

#endif /* IDEMKEY_DURABLE_H */
