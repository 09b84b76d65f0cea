/*
 * json_list.h
 *		Many jsonb values in one buffer.
 *
 * A List of separately allocated values would take several times their size
 * when they are small.
 */
#ifndef IDEMKEY_JSON_LIST_H
#define IDEMKEY_JSON_LIST_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

#include "compat.h"

typedef struct JsonList
{
	StringInfoData data; /* each value is padded to a multiple of four bytes */
	int count;
} JsonList;

static inline JsonList
json_list(void)
{
	JsonList list = {0};

	initStringInfo(&list.data);
	return list;
}

/* Copy a value to the end of the list, and return its offset. */
static inline int
json_list_add(JsonList *list, const Jsonb *value)
{
	int offset = list->data.len;

	appendBinaryStringInfo(&list->data, (const char *) value,
						   (int) VARSIZE(value));
	appendStringInfoSpaces(&list->data,
						   (int) INTALIGN(list->data.len) - list->data.len);
	list->count++;
	return offset;
}

/*
 * Return the value at an offset.  Adding to the list invalidates the pointer.
 */
static inline Jsonb *
json_list_at(const JsonList *list, int offset)
{
	return (Jsonb *) (list->data.data + offset);
}

static inline int
json_list_next(const JsonList *list, int offset)
{
	return offset + (int) INTALIGN(VARSIZE(json_list_at(list, offset)));
}

#endif /* IDEMKEY_JSON_LIST_H */
