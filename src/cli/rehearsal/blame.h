/*
 * blame.h
 *		Finding the statements that caused something, and recording it there.
 */
#ifndef IDEMKEY_CLI_BLAME_H
#define IDEMKEY_CLI_BLAME_H

#include "cli/rehearsal/events.h"
#include "cli/report/observation.h"

/* The statements of one file that may have caused something */
typedef struct Blame
{
	MigrationFile *file;
	int line; /* of the first, or 0 if it is the file as a whole */
	Json *lines;
	int score; /* how well each of them matches the Clues */
} Blame;

/* What the statement that caused something is likely to be like */
typedef struct Clues
{
	Array names;	  /* the first is that of the object which was harmed */
	int traits;		  /* it has one of these */
	const char *text; /* this names its subject; may be NULL */
} Clues;

extern Blame blame_line(MigrationFile *file, int line);
extern Blame blame_event(const RunEvent *event);
extern void blame_add_line(Blame *blame, int line);

/*
 * Consider a statement, after those before it.  A Blame, which starts as zero,
 * keeps the statements that match the most clues.
 */
extern void blame_consider(Blame *blame, const SentScript *script, int index,
						   const Clues *clues);

/* Consider every statement of an Array of SentScripts. */
extern Blame blame_by_clues(const Array *scripts, const Clues *clues);

/* Add each name that a message of the server's has in double quotes. */
extern void clues_add_quoted(Clues *clues, const char *message);

/* Add an Observation to the blamed file's, and return it. */
extern Observation *observe(Blame blame, Trial trial, ObservationKind kind,
							const char *message);

#endif /* IDEMKEY_CLI_BLAME_H */
