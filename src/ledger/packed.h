/*
 * packed.h
 *		The stored form of a result.
 *
 * A packed result is a third the size of its jsonb, and is the same on every
 * CPU and in every encoding.  No bytes at all stand for SQL NULL.  Otherwise
 * there is one value: a header, and what the header's kind calls for.
 *
 * A header is the number n << 3 | kind, seven bits to a byte, lowest first,
 * with the top bit set in all bytes but the last.
 */
#ifndef IDEMKEY_PACKED_H
#define IDEMKEY_PACKED_H

#include "utils/jsonb.h"

typedef enum PackedKind
{
	PACKED_CONSTANT, /* n is a PackedConstant */
	PACKED_INTEGER,	 /* n is twice the magnitude, plus one if negative */
	PACKED_NUMERIC,	 /* n bytes in numeric's binary form */
	PACKED_STRING,	 /* n bytes of UTF-8 */
	PACKED_DIGITS,	 /* n characters of PACKED_ALPHABET, two to a byte */
	PACKED_ARRAY,	 /* n values */
	PACKED_OBJECT,	 /* n names, each a packed string, then n values */
	PACKED_ROW		 /* a big-endian shape id for the names, then n values */
} PackedKind;

typedef enum PackedConstant
{
	PACKED_NULL,
	PACKED_FALSE,
	PACKED_TRUE
} PackedConstant;

#define PACKED_KIND_BITS 3

/* Enough for dates and times.  The first of a pair is in the high four bits. */
#define PACKED_ALPHABET "0123456789-:.+T "

extern bytea *result_pack(Jsonb *result, int shaped_levels);
extern Jsonb *result_unpack(bytea *packed);

#endif /* IDEMKEY_PACKED_H */
