/*
 * observe.h
 *		Recording what a trial has shown about a file, for "idemkey check".
 */
#ifndef IDEMKEY_CLI_OBSERVE_H
#define IDEMKEY_CLI_OBSERVE_H

#include "cli/rehearsal/script.h"

/* The kinds of observation.  lint/engine/observed.c gives each its rule. */
#define OBSERVED_ERROR "error"
#define OBSERVED_DATA_ERROR "data-error" /* it depends on made-up values */
#define OBSERVED_UNTRIED "untried"
#define OBSERVED_ROWS_TWICE "rows-twice"
#define OBSERVED_SCHEMA_TWICE "schema-twice"
#define OBSERVED_CRASH "crash"
#define OBSERVED_INTERRUPTED "interrupted" /* a crash within a command */
#define OBSERVED_REMOVED "removed"	 /* old code lacks what the file names */
#define OBSERVED_CASCADED "cascaded" /* or something else that it dropped */
#define OBSERVED_REQUIRED "required" /* an old INSERT lacks a column */
#define OBSERVED_BROKEN "broken"	 /* old code fails in another way */
#define OBSERVED_REJECTED "rejected" /* or only for some values */
#define OBSERVED_SEQUENCE "sequence"
#define OBSERVED_QUERY "query"

/* The statements of one file that may have caused something */
typedef struct Blame
{
	MigrationFile *file;
	Json *lines;
	int score; /* how well each of them matches the names */
} Blame;

extern Blame blame_line(MigrationFile *file, int line);
extern void blame_add_line(Blame *blame, int line);

/*
 * Consider a statement, after those before it.  A Blame, which starts as zero,
 * keeps the statements that mention the most of these names.  The first name is
 * that of the object which was harmed.
 */
extern void blame_consider(Blame *blame, const SentScript *script, int index,
						   const Array *names);

/* Consider every statement of an Array of SentScripts. */
extern Blame blame_by_names(const Array *scripts, const Array *names);

/* Append each name that a message of the server's has in double quotes. */
extern void append_quoted_names(Array *names, const char *message);

/*
 * Append the tables that a query reads or writes, as far as keywords show them.
 */
extern void append_table_names(Array *names, const char *text);

/* Note that a file was run, even if nothing is observed. */
extern void observe_begin(MigrationFile *file);

/* The message is made one line, with a full stop. */
extern void observe(Blame blame, const char *kind, const char *message);

#endif /* IDEMKEY_CLI_OBSERVE_H */
