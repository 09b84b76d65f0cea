/*
 * bookmark.h
 *		Letting take() resume its scan where this session's last one stopped.
 */
#ifndef IDEMKEY_OUTSIDE_BOOKMARK_H
#define IDEMKEY_OUTSIDE_BOOKMARK_H

#include "ledger/due.h"

extern TimestampTz bookmark_find(const char *operation, TimestampTz now);
extern void bookmark_note_scan(Relation outbox, const DueFilter *filter,
							   TimestampTz reached);

#endif /* IDEMKEY_OUTSIDE_BOOKMARK_H */
