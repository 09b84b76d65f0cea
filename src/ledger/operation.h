/*
 * operation.h
 *		The names of operations.
 */
#ifndef IDEMKEY_OPERATION_H
#define IDEMKEY_OPERATION_H

/* A table's name can be two bytes longer, if it is all quotes. */
#define OPERATION_MAX_LENGTH 255

extern char *operation_of_table(Oid table);
extern const char *operation_named(const text *name);
extern const char *operation_plain(const char *name);
extern bool operations_equal(const char *a, const char *b);

#endif /* IDEMKEY_OPERATION_H */
