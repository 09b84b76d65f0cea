/*
 * row.h
 *		Inserting, replacing and deleting rows of the extension's own tables.
 */
#ifndef IDEMKEY_ROW_H
#define IDEMKEY_ROW_H

#include "ledger/table.h"

extern ItemPointerData row_put(OwnTable table, ItemPointer old,
							   const Datum *values, const bool *nulls);
extern void row_delete(OwnTable table, ItemPointer row);

#endif /* IDEMKEY_ROW_H */
