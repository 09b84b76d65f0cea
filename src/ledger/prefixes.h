/*
 * prefixes.h
 *		A set of key prefixes that is quick to search, however large.
 */
#ifndef IDEMKEY_PREFIXES_H
#define IDEMKEY_PREFIXES_H

#include "nodes/pg_list.h"

#include "key/key.h"

extern List *prefixes_prepare(List *strings);
extern bool prefixes_match(const List *prefixes, const Key *key);

#endif /* IDEMKEY_PREFIXES_H */
