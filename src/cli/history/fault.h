/*
 * fault.h
 *		Noting that a file's runner will skip it, refuse it or run it again.
 */
#ifndef IDEMKEY_CLI_FAULT_H
#define IDEMKEY_CLI_FAULT_H

#include "cli/history/history.h"
#include "cli/report/observation.h"

/* Add to a file's faults.  The message needs no full stop. */
static inline void
add_fault(MigrationFile *file, ObservationKind kind, const char *message)
{
	Observation *fault = pg_malloc(sizeof(Observation));

	*fault = (Observation){file->name, .kind = kind, .message = message,
						   .lines = json_make(JSON_ARRAY, NULL)};
	array_append(&file->faults, fault);
}

/* Is the file one of those that we are asked to judge? */
static inline bool
is_new(const MigrationFile *file)
{
	return file->standing == STANDING_NEW && file->asked_for &&
		   !file->before_start;
}

/* Name a history's runner within a sentence.  With --run, it has none. */
static inline const char *
runner_name(const History *history)
{
	if (history->runner == NULL || history->runner == plain_runner)
		return "the runner";
	return history->runner->name;
}

#endif /* IDEMKEY_CLI_FAULT_H */
