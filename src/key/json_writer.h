/*
 * json_writer.h
 *		Writing jsonb as its values come, without a tree of them in memory.
 */
#ifndef IDEMKEY_JSON_WRITER_H
#define IDEMKEY_JSON_WRITER_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* Where the next value goes: a whole document, or an array or object in it */
typedef struct JsonWriter
{
	StringInfo out;
	struct JsonWriter *outer; /* NULL for the document */
	int entries;			  /* the offset in "out" of its JEntry array */
	int data;				  /* of its first value */
	int end;				  /* and of the end of its last value so far */
	int count;				  /* of its values so far */
} JsonWriter;

extern JsonWriter json_begin(StringInfo out);
extern Jsonb *json_finish(JsonWriter *document);
extern JsonWriter json_open(JsonWriter *outer, uint32 kind, uint64 count);
extern void json_close(JsonWriter *container);
extern void json_write(JsonWriter *writer, JsonbValue value);

#endif /* IDEMKEY_JSON_WRITER_H */
