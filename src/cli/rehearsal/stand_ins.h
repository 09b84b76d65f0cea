/*
 * stand_ins.h
 *		Faking what a real database has, and the migrations do not create.
 */
#ifndef IDEMKEY_CLI_STAND_INS_H
#define IDEMKEY_CLI_STAND_INS_H

#include "cli/rehearsal/run.h"

typedef enum StandInKind
{
	STAND_IN_ENTRY, /* from stand_ins.sql */
	STAND_IN_ROLE,
	STAND_IN_SCHEMA,
	STAND_IN_TYPE,
	STAND_IN_EXTENSION,
	STAND_IN_CODE,		/* a migration that is not SQL */
	STAND_IN_SERVER,	/* another server, which a statement was kept from */
	STAND_IN_STATEMENT, /* one that is left out */
	STAND_IN_FILE /* likewise, one of a file that is left out as a whole */
} StandInKind;

typedef struct StandIn
{
	StandInKind kind;
	const char *names; /* for code or a statement, its text */
	const char *warning;
} StandIn;

/*
 * The StandIns of the series so far.  A caller that discards a copy may cut
 * the list back to what it was.
 */
extern Array stand_ins;

/*
 * Start on a series, whose SentScripts are "scripts".  This provides what its
 * runner's databases begin with.
 */
extern void stand_ins_begin(const Flags *options, const Array *scripts);

/* Note a migration of the series that is a program, and is not run. */
extern void stand_ins_note_code(const MigrationFile *file);

/* A Remedy: create in the selected copy what a run found missing. */
extern bool stand_ins_provide(const ScriptRun *run);

/* Add to the list, and return true.  The warning may be NULL. */
extern bool stand_ins_note(StandInKind kind, const char *names,
						   const char *warning);

/* The commands by which the roles that were provided cease to be superusers */
extern char *stand_ins_demotions(void);

/* Warn of each stand-in that the series needed. */
extern void stand_ins_report(void);

#endif /* IDEMKEY_CLI_STAND_INS_H */
