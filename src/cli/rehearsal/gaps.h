/*
 * gaps.h
 *		The ways in which the stage is known to differ from a real database.
 *
 * A gap is something that has a stand-in, or that was left out.
 */
#ifndef IDEMKEY_CLI_GAPS_H
#define IDEMKEY_CLI_GAPS_H

#include "cli/history/history.h"

typedef enum GapKind
{
	GAP_ENTRY, /* from stand_ins.sql */
	GAP_ROLE,
	GAP_SCHEMA,
	GAP_TYPE,
	GAP_EXTENSION,
	GAP_CODE,	   /* a migration that is not SQL */
	GAP_SERVER,	   /* another server, which a statement was kept from */
	GAP_STATEMENT, /* one that is left out */
	GAP_FILE	   /* likewise, one of a file that is left out as a whole */
} GapKind;

typedef struct Gap
{
	GapKind kind;
	const char *names; /* for code, its text; for a statement, its names */
	const char *warning;
} Gap;

/*
 * The Gaps of the series so far.  A caller that discards a copy may cut
 * the list back to what it was.
 */
extern Array gaps;

/* Add to the list, and return true.  The warning may be NULL. */
extern bool gaps_note(GapKind kind, const char *names, const char *warning);

/* Note a migration of the series that is a program, and is not run. */
extern void gaps_note_code(const MigrationFile *file);

/* Is there a gap of this kind, with these names unless they are NULL? */
extern bool gaps_have(GapKind kind, const char *names);

/* Warn of each gap that the series has. */
extern void gaps_report(void);

#endif /* IDEMKEY_CLI_GAPS_H */
