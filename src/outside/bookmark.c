/*
 * bookmark.c
 *		Letting take() resume its scan where this session's last one stopped.
 *
 * While an old snapshot can see the rows of settled effects, their index
 * entries cannot be removed, and they lie in front of the rows that are due.
 * A scan that resumes does not visit them again.
 *
 * A row can also appear behind a bookmark, since its transaction may commit
 * late or its run_at be in the past.  Only a scan from the start finds that
 * row.  So a bookmark lasts for a fixed multiple of the time that such a scan
 * took, which keeps those scans to a fixed share of the session's time.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "outside/bookmark.h"

/* These two are also in portable/queue.sql. */
#define LIFETIME_FACTOR 50
#define SMALL_OUTBOX_BYTES (1024 * 1024)

typedef struct Bookmark
{
	TimestampTz due_at; /* where to resume */
	TimestampTz expires_at;
	char operation[FLEXIBLE_ARRAY_MEMBER];
} Bookmark;

static List *bookmarks;

/* Return an operation's bookmark or NULL, and drop those that have expired. */
static Bookmark *
find(const char *operation, TimestampTz now)
{
	Bookmark *found = NULL;
	ListCell *cell;

	foreach (cell, bookmarks)
	{
		Bookmark *each = lfirst(cell);

		if (each->expires_at <= now)
		{
			bookmarks = foreach_delete_current(bookmarks, cell);
			pfree(each);
		}
		else if (strcmp(each->operation, operation) == 0)
			found = each;
	}
	return found;
}

static Bookmark *
add(const char *operation)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	size_t size = strlen(operation) + 1;
	Bookmark *bookmark = palloc0(sizeof(Bookmark) + size);

	memcpy(bookmark->operation, operation, size);
	bookmarks = lappend(bookmarks, bookmark);
	MemoryContextSwitchTo(caller);
	return bookmark;
}

/* Return the due_at to resume at, or DT_NOBEGIN to scan from the start. */
TimestampTz
bookmark_find(const char *operation, TimestampTz now)
{
	const Bookmark *bookmark = find(operation, now);

	return bookmark != NULL ? bookmark->due_at : DT_NOBEGIN;
}

/*
 * Note that a scan, begun at filter->until, has read as far as "reached".  A
 * small outbox gets no bookmark, so its effects are taken in their exact order.
 */
void
bookmark_note_scan(Relation outbox, const DueFilter *filter,
				   TimestampTz reached)
{
	Bookmark *bookmark = find(filter->operation, filter->until);

	if (filter->from == DT_NOBEGIN)
	{
		TimestampTz now = GetCurrentTimestamp();
		bool is_small =
			RelationGetNumberOfBlocks(outbox) <= SMALL_OUTBOX_BYTES / BLCKSZ;

		if (bookmark == NULL)
			bookmark = add(filter->operation);
		bookmark->expires_at =
			is_small ? DT_NOBEGIN
					 : now + LIFETIME_FACTOR * (now - filter->until);
	}
	if (bookmark != NULL)
		bookmark->due_at = reached;
}
