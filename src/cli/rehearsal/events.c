/*
 * events.c
 *		What the server reports that a statement did.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/rehearsal/events.h"

void
events_read(Array *events, const Json *list, const SentScript *script,
			int index)
{
	for (int i = 0; i < list->children.count; i++)
	{
		const Json *json = list->children.items[i];
		RunEvent *event = pg_malloc(sizeof(RunEvent));

		*event = (RunEvent){json_get(json, "kind")->text,
							atooid(json_get(json, "oid")->text),
							strtoint(json_get(json, "number")->text, NULL, 10),
							atooid(json_get(json, "other")->text),
							json_get(json, "name")->text,
							json_get(json, "text")->text,
							script,
							&script->statements[index]};
		array_append(events, event);
	}
}

const RunEvent *
events_find(const Array *events, const char *kind, Oid oid, int number,
			const SentStatement *statement)
{
	for (int i = 0; i < events->count; i++)
	{
		const RunEvent *event = events->items[i];

		if (event->oid == oid && event->number == number &&
			event_is(event, kind) &&
			(statement == NULL || event->statement == statement))
			return event;
	}
	return NULL;
}

bool
events_have(const Array *events, const char *kind)
{
	for (int i = 0; i < events->count; i++)
	{
		if (event_is(events->items[i], kind))
			return true;
	}
	return false;
}

char *
events_for_query(const Array *events)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoChar(&json, '[');
	for (int i = 0; i < events->count; i++)
	{
		const RunEvent *event = events->items[i];

		appendStringInfo(
			&json,
			"%s{\"n\":%d,\"kind\":\"%s\",\"oid\":%u,\"number\":%d,\"other\":%u,\"computes\":%s,\"name\":",
			i > 0 ? "," : "", i, event->kind, event->oid, event->number,
			event->other,
			statement_has(event->statement, TRAIT_CHANGES_DATA) ? "true"
																: "false");
		append_json(&json, event->name);
		appendStringInfoChar(&json, '}');
	}
	appendStringInfoChar(&json, ']');
	return json.data;
}
