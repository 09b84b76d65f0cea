/*
 * row.h
 *		Searching for a row that a table accepts.
 */
#ifndef IDEMKEY_ROWS_ROW_H
#define IDEMKEY_ROWS_ROW_H

#include "rehearsal/rows/sheet.h"

/*
 * Insert a scenario's row and return it, or set the sheet's problem and return
 * NULL.  A sample is rolled back.  "scenarios" are all of them.
 */
extern SheetRow *row_make(Sheet *sheet, const Scenario *scenario,
						  const List *scenarios);

#endif /* IDEMKEY_ROWS_ROW_H */
