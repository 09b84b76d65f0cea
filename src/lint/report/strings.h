/*
 * strings.h
 *		Building the strings of messages and fixes.
 */
#ifndef IDEMKEY_REPORT_STRINGS_H
#define IDEMKEY_REPORT_STRINGS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

extern void append_formatted(StringInfo text, const char *format,
							 va_list arguments) pg_attribute_printf(2, 0);
extern const char *join_strings(const List *strings, const char *separator);

#endif /* IDEMKEY_REPORT_STRINGS_H */
