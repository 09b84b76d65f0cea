/*
 * json_writer.h
 *		Writing a jsonb value as a stream, without building a tree in memory.
 */
#ifndef IDEMKEY_JSON_WRITER_H
#define IDEMKEY_JSON_WRITER_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/*
 * The document, array or object that is being written.  Offsets are in "out".
 */
typedef struct JsonWriter
{
	StringInfo out;
	struct JsonWriter *outer; /* NULL for the document */
	int entries;			  /* offset of its JEntry array */
	int data;				  /* offset of its first value */
	int end;				  /* offset of the end of its last value so far */
	int count;				  /* number of values written so far */
} JsonWriter;

extern JsonWriter json_begin(StringInfo out);
extern Jsonb *json_finish(JsonWriter *document);
extern JsonWriter json_open(JsonWriter *outer, uint32 kind, uint64 count);
extern void json_close(JsonWriter *container);
extern void json_write(JsonWriter *writer, JsonbValue value);

#endif /* IDEMKEY_JSON_WRITER_H */
