/*
 * csv.h
 *		Reading one column of a table that was saved as text.
 */
#ifndef IDEMKEY_CLI_CSV_H
#define IDEMKEY_CLI_CSV_H

#include "cli/base/json.h"

/*
 * Return an array of the column's value in each row that is not empty, or NULL
 * if the text does not begin with a header that has it.  "file" is for errors.
 */
extern Json *csv_column(const char *text, const char *column, const char *file);

#endif /* IDEMKEY_CLI_CSV_H */
