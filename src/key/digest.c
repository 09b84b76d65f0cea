/*
 * digest.c
 *		The hash behind fingerprints and derived keys: SHA-256, cut to 128 bits.
 *
 * Digests are stored, and sent to other systems, so what goes into one must
 * never change and must not depend on the platform or the database.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "key/buffer.h"
#include "key/digest.h"
#include "key/json.h"

/*
 * Append a string in UTF-8, after its length, so that two lists of strings
 * never give the same message.
 */
void
digest_add_text(StringInfo message, const char *string, int length)
{
	const char *utf8 = utf8_from_server(string, &length);

	buffer_reserve(message, sizeof(int32));
	pq_writeint32(message, length);
	buffer_append(message, utf8, length);
	utf8_free(utf8, string);
}

/*
 * Return the session's hash context.  Creating one costs more than computing a
 * digest, so we keep it, under a resource owner that is never released.
 */
static pg_cryptohash_ctx *
hash_context(void)
{
	static pg_cryptohash_ctx *context;
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext caller;

	if (context != NULL)
		return context;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	CurrentResourceOwner = ResourceOwnerCreate(NULL, "idemkey digest");
	context = pg_cryptohash_create(PG_SHA256);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(caller);
	return context;
}

void
digest_compute(const StringInfoData *message, uint8 *digest)
{
	pg_cryptohash_ctx *context = hash_context();
	uint8 whole[PG_SHA256_DIGEST_LENGTH];

	if (pg_cryptohash_init(context) < 0 ||
		pg_cryptohash_update(context, (const uint8 *) message->data,
							 message->len) < 0 ||
		pg_cryptohash_final(context, whole, sizeof(whole)) < 0)
		elog(ERROR, "could not compute a SHA-256 digest");
	memcpy(digest, whole, DIGEST_LENGTH);
}
