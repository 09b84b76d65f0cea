/*
 * cycles.h
 *		The order in which to fill tables, and foreign keys that form a cycle.
 */
#ifndef IDEMKEY_ROWS_CYCLES_H
#define IDEMKEY_ROWS_CYCLES_H

#include "rehearsal/rows/sheet.h"

/* Sort Sheets with parents first, and postpone the links that prevent that. */
extern List *cycles_break(const List *sheets);

/*
 * Point a postponed link of each row at a real parent, or make it null. Returns
 * false if some row allows neither.
 */
extern bool cycles_close(Sheet *sheet, const ParentLink *link,
						 const List *sheets, const List *scenarios);

#endif /* IDEMKEY_ROWS_CYCLES_H */
