/*
 * buffer.h
 *		Appending a few bytes at a time to a StringInfo.
 *
 * For a short name or value, the two function calls in appendBinaryStringInfo()
 * cost more than the copy.  These functions do not terminate the data.
 */
#ifndef IDEMKEY_BUFFER_H
#define IDEMKEY_BUFFER_H

#include "lib/stringinfo.h"

/* Make room for "length" more bytes, as pq_writeint32() and its kin need. */
static inline void
buffer_reserve(StringInfo buffer, int length)
{
	if (unlikely(length >= buffer->maxlen - buffer->len))
		enlargeStringInfo(buffer, length);
}

static inline void
buffer_append(StringInfo buffer, const void *data, int length)
{
	buffer_reserve(buffer, length);
	memcpy(buffer->data + buffer->len, data, length);
	buffer->len += length;
}

#endif /* IDEMKEY_BUFFER_H */
