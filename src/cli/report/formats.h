/*
 * formats.h
 *		The list of output formats.
 */
#ifndef IDEMKEY_CLI_FORMATS_H
#define IDEMKEY_CLI_FORMATS_H

#include "cli/report/format.h"

/* NULL if there is no such format */
extern const Format *format_named(const char *name);

#endif /* IDEMKEY_CLI_FORMATS_H */
