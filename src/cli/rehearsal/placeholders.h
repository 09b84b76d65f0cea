/*
 * placeholders.h
 *		Standing in for a placeholder that was given no value.
 */
#ifndef IDEMKEY_CLI_PLACEHOLDERS_H
#define IDEMKEY_CLI_PLACEHOLDERS_H

#include "cli/rehearsal/run.h"

/* Is this name the value of a placeholder, whether the user's or ours? */
extern bool placeholder_has_value(const Flags *options, const char *name);

/* Did a run fail on a placeholder that has no value? */
extern bool placeholder_is_at_fault(const ScriptRun *run);

/*
 * If it did, and that names a schema or a role, replace that in all the
 * SentScripts, and return true.
 */
extern bool placeholders_stand_in(const ScriptRun *run, const Array *scripts);

#endif /* IDEMKEY_CLI_PLACEHOLDERS_H */
