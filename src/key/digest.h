/*
 * digest.h
 *		The hash behind fingerprints and derived keys.
 */
#ifndef IDEMKEY_DIGEST_H
#define IDEMKEY_DIGEST_H

#include "lib/stringinfo.h"

#define DIGEST_LENGTH 16

extern void digest_add_text(StringInfo message, const char *string, int length);
extern void digest_compute(const StringInfoData *message, uint8 *digest);

#endif /* IDEMKEY_DIGEST_H */
