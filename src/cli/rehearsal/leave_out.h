/*
 * leave_out.h
 *		Leaving out a statement that may fail only because of a stand-in.
 */
#ifndef IDEMKEY_CLI_LEAVE_OUT_H
#define IDEMKEY_CLI_LEAVE_OUT_H

#include "cli/rehearsal/run.h"

/*
 * A Remedy: stand_ins_provide(), or else leave out what a stand-in made fail.
 */
extern bool provide_or_leave_out(const ScriptRun *run);

/*
 * Might a gap be the only reason why a statement with these names has failed?
 */
extern bool gaps_may_cause(const ServerError *error, const char *names);

/* Might an object differ, or be gone, only because something was left out? */
extern bool was_left_out(const char *name, bool is_gone);

#endif /* IDEMKEY_CLI_LEAVE_OUT_H */
