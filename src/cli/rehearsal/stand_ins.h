/*
 * stand_ins.h
 *		Faking what a real database has, and the migrations do not create.
 */
#ifndef IDEMKEY_CLI_STAND_INS_H
#define IDEMKEY_CLI_STAND_INS_H

#include "cli/rehearsal/gaps.h"
#include "cli/rehearsal/run.h"

/*
 * Start on a series, whose SentScripts are "scripts".  This provides what its
 * runner's databases begin with, unless a snapshot has the real things.
 */
extern void stand_ins_begin(const Flags *options, const Array *scripts);

/* A Remedy: create in the selected copy what a run found missing. */
extern bool stand_ins_provide(const ScriptRun *run);

/*
 * A Remedy for a deployed file: create the common extension that has a function
 * which it found missing.  The real database must have had that.
 */
extern bool stand_ins_provide_extension(const ScriptRun *run);

/* The commands by which the roles that were provided cease to be superusers */
extern char *stand_ins_demotions(void);

/* Is there a stand-in for an object of this name, or for its schema? */
extern bool stand_ins_know(const char *name);

/*
 * Does a block that creates an extension name this object?  It may have made
 * the object only on a server that has the extension.
 */
extern bool stand_ins_may_lack(const char *name);

#endif /* IDEMKEY_CLI_STAND_INS_H */
