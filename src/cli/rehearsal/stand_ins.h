/*
 * stand_ins.h
 *		Faking what a real database has, and the migrations do not create.
 */
#ifndef IDEMKEY_CLI_STAND_INS_H
#define IDEMKEY_CLI_STAND_INS_H

#include "cli/rehearsal/run.h"

/*
 * Start on a series, whose SentScripts are "scripts".  This provides what its
 * runner's databases begin with.
 */
extern void stand_ins_begin(const Flags *options, const Array *scripts);

/* Note a migration of the series that is a program, and is not run. */
extern void stand_ins_note_code(const MigrationFile *file);

/* A Remedy: create in the selected state what a run found missing. */
extern bool stand_ins_provide(const ScriptRun *run);

/* A Remedy: that, or else leave the statement out if a stand-in is at fault. */
extern bool stand_ins_get_past(const ScriptRun *run);

/* Might this statement fail only because a stand-in is not the real thing? */
extern bool stand_ins_may_cause(const ServerError *error,
								const char *statement);

/* Might an object differ, or be gone, only because something was left out? */
extern bool stand_ins_left_out(const char *name, bool is_gone);

/* These let a caller forget the stand-ins of a state that it discards. */
extern int stand_ins_count(void);
extern void stand_ins_forget(int count);

/* The commands by which the roles that were provided cease to be superusers */
extern char *stand_ins_demotions(void);

/* Warn of each stand-in that the series needed. */
extern void stand_ins_report(void);

#endif /* IDEMKEY_CLI_STAND_INS_H */
