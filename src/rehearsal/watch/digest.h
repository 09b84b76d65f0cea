/*
 * digest.h
 *		A digest of a table's values, to tell whether an update changed any.
 */
#ifndef IDEMKEY_WATCH_DIGEST_H
#define IDEMKEY_WATCH_DIGEST_H

/* Each hash is a sum over the rows, so their order does not matter. */
typedef struct ColumnDigest
{
	uint64 hash;
	int64 values; /* how many are not null */
	bool is_timestamp;
} ColumnDigest;

typedef struct Digest
{
	int64 rows;
	uint64 hash; /* of whole rows, without their timestamps */
	int width;
	ColumnDigest columns[FLEXIBLE_ARRAY_MEMBER];
} Digest;

/*
 * Read a table and its partitions.  Returns NULL if it is gone, is no ordinary
 * table, or is too large to read for each statement.
 */
extern Digest *digest_take(Oid relid);

#endif /* IDEMKEY_WATCH_DIGEST_H */
