/*
 * packed.h
 *		The packed form in which the ledger stores a result.
 *
 * A packed result is about a third of the size of its jsonb, and does not
 * depend on the CPU or the database encoding.  SQL NULL is stored as zero
 * bytes.  Any other result is one value: a header, followed by the data that
 * the header's kind calls for (see PackedKind).
 *
 * A header is the number (n << 3 | kind), stored seven bits to a byte, lowest
 * bits first, with the top bit set in every byte but the last.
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
	PACKED_ROW		 /* a big-endian shape id (see shape.c), then n values */
} PackedKind;

typedef enum PackedConstant
{
	PACKED_NULL,
	PACKED_FALSE,
	PACKED_TRUE
} PackedConstant;

#define PACKED_KIND_BITS 3

/*
 * The 16 characters that PACKED_DIGITS can store, enough for dates and times.
 * Each byte holds two positions in this string, the first in its high four
 * bits.
 */
#define PACKED_ALPHABET "0123456789-:.+T "

extern bytea *result_pack(Jsonb *result, int shaped_levels);
extern Jsonb *result_unpack(bytea *packed);

#endif /* IDEMKEY_PACKED_H */
