/*
 * worker.h
 *		Purging every database in the background.
 */
#ifndef IDEMKEY_WORKER_H
#define IDEMKEY_WORKER_H

/* The setting idemkey.purge_interval, in milliseconds */
extern int idemkey_purge_interval;

extern void worker_preload(void);

#endif /* IDEMKEY_WORKER_H */
