/*
 * prefixes.c
 *		A set of key prefixes that is quick to search, however large.
 *
 * We sort the prefixes, and drop each that starts with another.  The keys of
 * those that remain are then separate ranges, so a binary search finds a key's.
 */
#include "postgres.h"

#include "compat.h"
#include "ledger/prefixes.h"

static int
compare_cells(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Compare a string with a cell's prefix: equal if it starts with that. */
static int
compare_with_prefix(const void *string, const void *cell)
{
	const char *prefix = lfirst((const ListCell *) cell);

	return strncmp(string, prefix, strlen(prefix));
}

/* Make a set of a List of C strings, which is reordered. */
List *
prefixes_prepare(List *strings)
{
	List *kept = NIL;

	list_sort(strings, compare_cells);
	foreach_ptr (char, prefix, strings)
	{
		if (kept == NIL || compare_with_prefix(prefix, list_tail(kept)) != 0)
			kept = lappend(kept, prefix);
	}
	return kept;
}

/* Does the key start with a prefix of the set? */
bool
prefixes_match(const List *prefixes, const Key *key)
{
	KeyBuffer printed;

	if (prefixes == NIL)
		return false;
	key_print(key, printed);
	return bsearch(printed, list_head(prefixes), list_length(prefixes),
				   sizeof(ListCell), compare_with_prefix) != NULL;
}
