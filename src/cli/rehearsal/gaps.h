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
	/* The first three share a warning. */
	GAP_ENTRY, /* from stand_ins.sql */
	GAP_ROLE,
	GAP_SCHEMA,
	GAP_TYPE,
	GAP_EXTENSION,
	GAP_CODE,	   /* a migration that is not SQL */
	GAP_SERVER,	   /* another server, which a statement was kept from */
	GAP_STATEMENT, /* one that is left out */
	GAP_REMOVAL,   /* likewise, a deployed one that drops or renames */
	GAP_FILE	   /* likewise, one of a file that is left out as a whole */
} GapKind;

typedef struct Gap
{
	GapKind kind;
	const char *names;	 /* for code, its text; for a statement, its names */
	const char *subject; /* for a list of several in one warning */
	const char *warning;
	const char *table; /* the only one whose columns it explains, or NULL */
} Gap;

/*
 * The Gaps of the series so far.  A caller that discards a copy may cut
 * the list back to what it was.
 */
extern Array gaps;

/* Add to the list, and return true. */
extern bool gaps_note(GapKind kind, const char *names);

/* Likewise, for a gap that gaps_report() warns of */
extern bool gaps_note_aloud(GapKind kind, const char *names,
							const char *subject, const char *warning);

/* Likewise, for a stand-in.  "subject" says what it stands in for. */
extern bool gaps_note_stand_in(GapKind kind, const char *names,
							   const char *subject);

/* Note a migration of the series that is a program, and is not run. */
extern void gaps_note_code(MigrationFile *file);

/* Is there a gap of this kind, with these names unless they are NULL? */
extern bool gaps_have(GapKind kind, const char *names);

/* Warn of the series' gaps, once for each kind. */
extern void gaps_report(void);

#endif /* IDEMKEY_CLI_GAPS_H */
