/*
 * format.h
 *		The lines of a snapshot that are not its schema.
 *
 * A snapshot is SQL.  It opens with comments, each of which is a label and then
 * JSON on one line.  A reader passes over a label that it does not know.
 */
#ifndef IDEMKEY_CLI_SNAPSHOT_FORMAT_H
#define IDEMKEY_CLI_SNAPSHOT_FORMAT_H

#define SNAPSHOT_HEADER "-- idemkey snapshot"
#define SNAPSHOT_TRAILER "-- End of the snapshot"

/* The day on which it was taken, in UTC, as a string */
#define LABEL_DATE "-- date: "

/* An object with a table's "schema", "table", "pages" and "rows" */
#define LABEL_SIZE "-- size: "

/* An object with a version table's "runner", which may be null, and "table" */
#define LABEL_VERSIONS "-- versions: "

/* A row of the last version table.  Its first member is the runner's key. */
#define LABEL_APPLIED "-- applied: "

#endif /* IDEMKEY_CLI_SNAPSHOT_FORMAT_H */
