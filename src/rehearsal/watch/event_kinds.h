/*
 * event_kinds.h
 *		The kinds of event that the server reports for a rehearsal's statement.
 *
 * An event has a kind, an "oid", a "number", an "other", a "name" and a "text".
 * The comments say what those hold.  The command includes this file too, and
 * its SQL uses the same words.
 */
#ifndef IDEMKEY_WATCH_EVENT_KINDS_H
#define IDEMKEY_WATCH_EVENT_KINDS_H

/* An object, by its OID and its column's number; "other" is its catalog. */
#define EVENT_CREATED "created"
#define EVENT_ALTERED "altered"
#define EVENT_DROPPED "dropped"

/* A table's row security was disabled, or is no longer forced. */
#define EVENT_UNSECURED "unsecured"

/*
 * A pass over the whole table "oid", which is called "name", under a lock on
 * the table "other" that stops writers.  "text" says so in a sentence.
 */
#define EVENT_REWRITE "rewrite"
#define EVENT_INDEX "index"
#define EVENT_VALIDATION "validation"
#define EVENT_SCAN "scan"

/* A scan in a join, which the planner may avoid where the tables are large */
#define EVENT_JOIN "join"

/* A table was truncated or had every row deleted, or a query used it. */
#define EVENT_EMPTIED "emptied"
#define EVENT_READ "read"

/*
 * A statement assigns to column "number", or to all if that is 0.  "other" is 1
 * if every row gets a value that the migration itself gives.
 */
#define EVENT_ASSIGNED "assigned"

/*
 * The values of a table or column have changed.  "name" is "table" or
 * "table.column".  "other" is 1 if the new values were computed from the old
 * ones and a volatile function, as a salted hash is.
 */
#define EVENT_CHANGED "changed"

/*
 * An UPDATE set values to null, though it has no NULL.  "other" is 1 if it
 * computed them from the old values.  "text" is a sentence, as for the next
 * two.
 */
#define EVENT_ERASED "erased"

/* A write's condition has a subquery that compares a column with itself. */
#define EVENT_TAUTOLOGY "tautology"

/* A write found no row, since row security hid all of a table's. */
#define EVENT_HIDDEN "hidden"

/*
 * The statement "text" was skipped or undone.  "name" is its search_path, and
 * "number" is 1 if it drops or renames something.
 */
#define EVENT_SKIPPED "skipped"

/*
 * A drop found no object "name" in the catalog "other", or for a column, in
 * pg_attribute.  "oid" is the table that the statement gives, if any.
 * "number" is 1 for a relation that was looked for along the search path.
 */
#define EVENT_MISSED "missed"

/* An error was raised.  "name" is its SQLSTATE, and "text" its message. */
#define EVENT_ERROR "error"

/*
 * The statement's last error is a constraint's refusal, and the constraint's
 * columns are known.  Each of those that the statement did not set to a
 * constant then has an EVENT_DEPENDS.
 */
#define EVENT_REFUSED "refused"
#define EVENT_DEPENDS "depends"

#endif /* IDEMKEY_WATCH_EVENT_KINDS_H */
