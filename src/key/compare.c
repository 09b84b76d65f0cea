/*
 * compare.c
 *		Comparison and hashing of keys.
 *
 * Keys sort as their printed text does under the "C" collation.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "key/key.h"

PG_FUNCTION_INFO_V1(idemkey_cmp);
PG_FUNCTION_INFO_V1(idemkey_eq);
PG_FUNCTION_INFO_V1(idemkey_ne);
PG_FUNCTION_INFO_V1(idemkey_lt);
PG_FUNCTION_INFO_V1(idemkey_le);
PG_FUNCTION_INFO_V1(idemkey_gt);
PG_FUNCTION_INFO_V1(idemkey_ge);
PG_FUNCTION_INFO_V1(idemkey_hash);
PG_FUNCTION_INFO_V1(idemkey_hash_extended);

/*
 * Compare two keys by their text.  This is not inlined, because its buffers
 * would add a stack-protector check to every comparison.
 */
static pg_noinline int
compare_printed(const Key *a, const Key *b)
{
	KeyBuffer printed_a;
	KeyBuffer printed_b;

	key_print(a, printed_a);
	key_print(b, printed_b);
	return strcmp(printed_a, printed_b);
}

/*
 * Compare two keys.  If both are UUIDs or neither is, the stored bytes can be
 * compared directly, since lower-case hexadecimal sorts as its bytes do.
 */
int
key_compare(const Key *a, const Key *b)
{
	int length_a = (int) VARSIZE_ANY_EXHDR(a);
	int length_b = (int) VARSIZE_ANY_EXHDR(b);
	int order;

	if (key_is_uuid(a) != key_is_uuid(b))
		return compare_printed(a, b);

	order = memcmp(VARDATA_ANY(a), VARDATA_ANY(b), Min(length_a, length_b));
	return order != 0 ? order : length_a - length_b;
}

static inline bool
is_uuid_in_place(const Key *key)
{
	return !VARATT_IS_EXTERNAL(key) && !VARATT_IS_COMPRESSED(key) &&
		   key_is_uuid(key);
}

/*
 * Compare a function's two arguments.  Index support functions must not leak
 * memory, so we free any detoasted copies.
 */
static int
compare_arguments(FunctionCallInfo fcinfo)
{
	Key *a = (Key *) PG_GETARG_POINTER(0);
	Key *b = (Key *) PG_GETARG_POINTER(1);
	int order;

	if (is_uuid_in_place(a) && is_uuid_in_place(b))
		return memcmp(VARDATA_ANY(a), VARDATA_ANY(b), 1 + UUID_LEN);

	a = PG_GETARG_KEY(0);
	b = PG_GETARG_KEY(1);
	order = key_compare(a, b);
	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	return order;
}

Datum
idemkey_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(compare_arguments(fcinfo));
}

Datum
idemkey_eq(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) == 0);
}

Datum
idemkey_ne(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) != 0);
}

Datum
idemkey_lt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) < 0);
}

Datum
idemkey_le(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) <= 0);
}

Datum
idemkey_gt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) > 0);
}

Datum
idemkey_ge(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(compare_arguments(fcinfo) >= 0);
}

static uint64
hash_argument(FunctionCallInfo fcinfo, uint64 seed)
{
	Key *key = PG_GETARG_KEY(0);
	uint64 hash = hash_bytes_extended((unsigned char *) VARDATA_ANY(key),
									  (int) VARSIZE_ANY_EXHDR(key), seed);

	PG_FREE_IF_COPY(key, 0);
	return hash;
}

Datum
idemkey_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) hash_argument(fcinfo, 0));
}

Datum
idemkey_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(hash_argument(fcinfo, PG_GETARG_INT64(1)));
}
