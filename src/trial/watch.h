/*
 * watch.h
 *		What the statements of a rehearsal do, as their own session sees it.
 */
#ifndef IDEMKEY_WATCH_H
#define IDEMKEY_WATCH_H

extern void watch_init(void);

#endif /* IDEMKEY_WATCH_H */
