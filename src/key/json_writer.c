/*
 * json_writer.c
 *		Writing a jsonb value as a stream, without building a tree in memory.
 *
 * pushJsonbValue() keeps a node for every value until the document is done.
 * For a document of small values, that takes twenty times its size or more.  We
 * write the same bytes directly. utils/jsonb.h describes the format, which
 * cannot change because pg_upgrade depends on it.
 *
 * In return, the caller must say in advance how many values a container has.
 * For an object it writes all the names, which must be distinct and in jsonb's
 * order, and then all the values.
 */
#include "postgres.h"

#include "key/buffer.h"
#include "key/json.h"
#include "key/json_writer.h"

/* Append "length" zero bytes, and return their offset. */
static int
reserve(StringInfo out, int length)
{
	int offset = out->len;

	buffer_reserve(out, length);
	memset(out->data + offset, 0, length);
	out->len += length;
	return offset;
}

static void
align(StringInfo out)
{
	(void) reserve(out, (int) INTALIGN(out->len) - out->len);
}

static void
check_fits(uint64 size)
{
	if (size > JENTRY_OFFLENMASK)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("value is too large for jsonb"));
}

/* Fill in the JEntry for the value that has just been added to the buffer. */
static inline void
end_value(JsonWriter *writer, JEntry type)
{
	StringInfo out = writer->out;
	JEntry *entries = (JEntry *) (out->data + writer->entries);

	if (writer->outer == NULL)
		return;
	check_fits(out->len);
	entries[writer->count] =
		writer->count % JB_OFFSET_STRIDE == 0
			? type | JENTRY_HAS_OFF | (out->len - writer->data)
			: type | (out->len - writer->end);
	writer->count++;
	writer->end = out->len;
}

/* Begin a document, which holds one value.  The buffer must be empty. */
JsonWriter
json_begin(StringInfo out)
{
	(void) reserve(out, VARHDRSZ);
	return (JsonWriter){out};
}

/* Finish the document.  The result points into the buffer. */
Jsonb *
json_finish(JsonWriter *document)
{
	SET_VARSIZE(document->out->data, document->out->len);
	return (Jsonb *) document->out->data;
}

/* Begin a JB_FARRAY of "count" elements, or a JB_FOBJECT of "count" members. */
JsonWriter
json_open(JsonWriter *outer, uint32 kind, uint64 count)
{
	JsonWriter container = {outer->out, outer};
	uint64 size = count * sizeof(JEntry) * (kind == JB_FOBJECT ? 2 : 1);
	uint32 header = kind | (uint32) count;

	check_fits(size);
	align(outer->out);
	buffer_append(outer->out, &header, sizeof(header));
	container.entries = reserve(outer->out, (int) size);
	container.data = container.end = outer->out->len;
	return container;
}

void
json_close(JsonWriter *container)
{
	end_value(container->outer, JENTRY_ISCONTAINER);
}

static inline void
write_value(JsonWriter *writer, const JsonbValue *value)
{
	StringInfo out = writer->out;

	switch (value->type)
	{
		case jbvNull:
			end_value(writer, JENTRY_ISNULL);
			break;
		case jbvBool:
			end_value(writer, value->val.boolean ? JENTRY_ISBOOL_TRUE
												 : JENTRY_ISBOOL_FALSE);
			break;
		case jbvString:
			buffer_append(out, value->val.string.val, value->val.string.len);
			end_value(writer, JENTRY_ISSTRING);
			break;
		case jbvNumeric:
			align(out);
			buffer_append(out, value->val.numeric,
						  (int) VARSIZE_ANY(value->val.numeric));
			end_value(writer, JENTRY_ISNUMERIC);
			break;
		case jbvBinary:
			align(out);
			buffer_append(out, value->val.binary.data, value->val.binary.len);
			end_value(writer, JENTRY_ISCONTAINER);
			break;
		default:
			elog(ERROR, "unexpected jsonb type %d", (int) value->type);
	}
}

/*
 * Write a scalar or a jbvBinary. jsonb stores a document that is just a scalar
 * as an array of one element.
 */
void
json_write(JsonWriter *writer, JsonbValue value)
{
	if (writer->outer == NULL && value.type != jbvBinary)
	{
		JsonWriter array = json_open(writer, JB_FARRAY | JB_FSCALAR, 1);

		write_value(&array, &value);
	}
	else
		write_value(writer, &value);
}
