/*
 * key.h
 *		The idemkey type.
 *
 * A key is a varlena in one of two forms.  A hyphenated UUID is KEY_UUID_MARK
 * followed by its 16 bytes; any other key is its own characters.  The mark is
 * not printable, so the forms cannot be confused.  Each key has exactly one
 * stored form, so two keys are equal exactly when their bytes are.
 */
#ifndef IDEMKEY_KEY_H
#define IDEMKEY_KEY_H

#include "fmgr.h"
#include "utils/uuid.h"

#include "compat.h"

#define KEY_MAX_LENGTH 255
#define KEY_UUID_MARK '\x01'
#define KEY_UUID_LENGTH 36

typedef struct varlena Key;

/* Room for a key as it is printed, with its terminator. */
typedef char KeyBuffer[KEY_MAX_LENGTH + 1];

#define DatumGetKey(datum) ((Key *) PG_DETOAST_DATUM_PACKED(datum))
#define PG_GETARG_KEY(n) DatumGetKey(PG_GETARG_DATUM(n))

static inline bool
key_is_uuid(const Key *key)
{
	return *VARDATA_ANY(key) == KEY_UUID_MARK;
}

extern Key *key_parse(const char *string, size_t length,
					  struct Node *escontext);
extern Key *key_from_uuid(const unsigned char *bytes);
extern int key_print(const Key *key, KeyBuffer buffer);
extern char *key_to_cstring(const Key *key);
pg_noreturn extern void key_missing(void);
extern Key *key_argument(FunctionCallInfo fcinfo, int argno);

/* compare.c */
extern int key_compare(const Key *a, const Key *b);
extern PGDLLEXPORT Datum idemkey_eq(PG_FUNCTION_ARGS);

#endif /* IDEMKEY_KEY_H */
