/*
 * transcript.h
 *		Reading what the server wrote down while a migration tool ran.
 */
#ifndef IDEMKEY_CLI_TRANSCRIPT_H
#define IDEMKEY_CLI_TRANSCRIPT_H

#include "libpq-fe.h"

#include "cli/history/snapshot.h"

/* A statement that the tool sent.  See src/rehearsal/transcript/entry.h. */
typedef struct ToolStatement
{
	const char *sql;
	const char *transaction;
	bool begun;
	const char *kind;
	Array tables;
	bool does_more;
	bool is_conditional; /* is it CREATE ... IF NOT EXISTS? */
	const char *search_path;
	const char *lock_timeout;
	const char *database;

	bool is_note;		  /* does it note a migration in the version table? */
	MigrationFile *noted; /* that migration, unless it is another folder's */
	bool notes_new_file;  /* is this the first note of that file? */
	bool is_bookkeeping;  /* set by bookkeeping_mark() */
} ToolStatement;

typedef struct Transcript
{
	Array statements;
	const char *version_table; /* NULL if no table names any of the files */
	int setup; /* how many statements at the start are the tool's set-up */
} Transcript;

/* Did any client connect to the server that has this data directory? */
extern bool transcript_exists(PGconn *connection, const char *data);

/*
 * Read its transcript, through a server of the same user.  "files" are the
 * MigrationFiles that its notes may name.  Those that are named get a "change".
 * The snapshot may be NULL.
 */
extern Transcript transcript_read(PGconn *connection, const char *data,
								  const Array *files, const Snapshot *snapshot);

static inline bool
is_of_kind(const ToolStatement *statement, const char *kind)
{
	return strcmp(statement->kind, kind) == 0;
}

/* Does a statement do some of a migration's work? */
static inline bool
is_work(const ToolStatement *statement)
{
	return !statement->is_bookkeeping && !is_of_kind(statement, "control") &&
		   !is_of_kind(statement, "setting");
}

#endif /* IDEMKEY_CLI_TRANSCRIPT_H */
