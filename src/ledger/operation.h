/*
 * operation.h
 *		Building, checking and comparing the names of operations.
 */
#ifndef IDEMKEY_OPERATION_H
#define IDEMKEY_OPERATION_H

/*
 * The limit in bytes on an operation name that a caller gives.  The name made
 * by operation_of_table() can be two bytes longer, if the schema and table
 * names consist entirely of double quotes.
 */
#define OPERATION_MAX_LENGTH 255

extern char *operation_of_table(Oid table);
extern const char *operation_named(const text *name);
extern const char *operation_plain(const char *name);
extern bool operations_equal(const char *a, const char *b);

#endif /* IDEMKEY_OPERATION_H */
