/*
 * generate.c
 *		Making new keys, at random or from another key.
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "argument.h"
#include "key/digest.h"
#include "key/key.h"

PG_FUNCTION_INFO_V1(idemkey_generate);
PG_FUNCTION_INFO_V1(idemkey_derive);

/* A version 7 UUID has 12 bits for a fraction of its millisecond. */
#define TICKS_PER_MILLISECOND 4096

/*
 * Return the time in ticks since the Unix epoch.  Within a session the values
 * strictly increase, even if the clock steps back.
 */
static uint64
next_tick(void)
{
	static uint64 last;
	uint64 micros = GetCurrentTimestamp() +
					(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
	uint64 now = micros / 1000 * TICKS_PER_MILLISECOND +
				 micros % 1000 * TICKS_PER_MILLISECOND / 1000;

	last = Max(now, last + 1);
	return last;
}

/* A version 7 UUID (RFC 9562): 60 bits of time and 62 random bits. */
static Key *
generate_uuid(void)
{
	uint64 tick = next_tick();
	uint64 head = pg_hton64(tick / TICKS_PER_MILLISECOND << 16 | 0x7000 |
							tick % TICKS_PER_MILLISECOND);
	unsigned char bytes[UUID_LEN];

	memcpy(bytes, &head, sizeof(head));
	if (!pg_strong_random(bytes + sizeof(head), UUID_LEN - sizeof(head)))
		elog(ERROR, "could not generate random values");
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	return key_from_uuid(bytes);
}

Datum
idemkey_generate(PG_FUNCTION_ARGS)
{
	char *prefix = TextDatumGetCString(argument_required(fcinfo, 0, "prefix"));
	char *key = psprintf("%s%s", prefix, key_to_cstring(generate_uuid()));

	PG_RETURN_POINTER(key_parse(key, strlen(key), NULL));
}

/*
 * derive(key, step): the result is as much of the parent key as fits, a colon,
 * and a digest of the whole parent and the step.  Simply appending the step
 * would give step "b:c" of "a" the same key as step "c" of "a:b".
 */
Datum
idemkey_derive(PG_FUNCTION_ARGS)
{
	KeyBuffer key;
	int length = key_print(key_argument(fcinfo, 0), key);
	text *step = DatumGetTextPP(argument_required(fcinfo, 1, "step"));
	StringInfoData message;
	uint8 digest[DIGEST_LENGTH];

	initStringInfo(&message);
	digest_add_text(&message, key, length);
	digest_add_text(&message, VARDATA_ANY(step), (int) VARSIZE_ANY_EXHDR(step));
	digest_compute(&message, digest);

	length = Min(length, KEY_MAX_LENGTH - 1 - 2 * DIGEST_LENGTH);
	key[length++] = ':';
	length += (int) hex_encode((char *) digest, DIGEST_LENGTH, key + length);
	PG_RETURN_POINTER(key_parse(key, length, NULL));
}
