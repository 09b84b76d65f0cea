/*
 * errors.h
 *		Observing the errors of a statement, including those that it catches.
 */
#ifndef IDEMKEY_WATCH_ERRORS_H
#define IDEMKEY_WATCH_ERRORS_H

#include "nodes/pg_list.h"

/*
 * List the columns of the constraint that has refused a row, as WatchEvents.
 * NIL for another error, or if a trigger or an expression may have computed
 * them.
 */
extern List *errors_refused_columns(const ErrorData *error, bool is_ddl);

/*
 * Note the error that is being raised.  "ddl" is the innermost statement that
 * is running, if that is DDL, or else NULL.
 */
extern void errors_note(const ErrorData *error, const Node *ddl);

/* Has there been an error since the last report, other than a grant's? */
extern bool errors_any(void);

/* Add the events for the last error, and forget it. */
extern void errors_report(void);

#endif /* IDEMKEY_WATCH_ERRORS_H */
