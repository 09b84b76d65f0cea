/*
 * events.c
 *		The events since the last report.
 *
 * A loop may repeat an event any number of times, so we keep each only once.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "rehearsal/watch/events.h"

static MemoryContext context;
static HTAB *hashes; /* of the events so far; NULL if there are none */
static StringInfoData json;

MemoryContext
events_context(void)
{
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "idemkey events",
										ALLOCSET_DEFAULT_SIZES);
	return context;
}

/* Start the list, at the first event after a reset. */
static void
begin_list(void)
{
	MemoryContext caller = MemoryContextSwitchTo(events_context());
	HASHCTL control = {.keysize = sizeof(uint64),
					   .entrysize = sizeof(uint64),
					   .hcxt = context};

	hashes = hash_create("idemkey events", 16, &control,
						 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	initStringInfo(&json);
	MemoryContextSwitchTo(caller);
}

void
event_add(WatchEvent event)
{
	uint64 hash;
	bool found;
	int start;

	if (hashes == NULL)
		begin_list();
	start = json.len;
	appendStringInfo(
		&json,
		",{\"kind\":\"%s\",\"oid\":%u,\"number\":%d,\"other\":%u,\"name\":",
		event.kind, event.oid, event.number, event.other);
	escape_json(&json, event.name ? event.name : "");
	appendStringInfoString(&json, ",\"text\":");
	escape_json(&json, event.text ? event.text : "");
	appendStringInfoChar(&json, '}');

	hash = hash_bytes_extended((unsigned char *) json.data + start,
							   json.len - start, 0);
	hash_search(hashes, &hash, HASH_ENTER, &found);
	if (found)
		json.data[json.len = start] = '\0';
}

void
events_write(StringInfo out)
{
	appendStringInfo(out, "[%s]", hashes ? json.data + 1 : "");
}

void
events_reset(void)
{
	MemoryContextReset(events_context());
	hashes = NULL;
}

const char *
table_identity(Oid relid)
{
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid));
}
