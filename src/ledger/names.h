/*
 * names.h
 *		Converting a text[] of columns, roles or key prefixes to a List.
 */
#ifndef IDEMKEY_NAMES_H
#define IDEMKEY_NAMES_H

#include "nodes/pg_list.h"

extern List *names_of_array(Datum array, const char *what);

#endif /* IDEMKEY_NAMES_H */
