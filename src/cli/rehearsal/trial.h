/*
 * trial.h
 *		The trials of one migration.
 */
#ifndef IDEMKEY_CLI_TRIAL_H
#define IDEMKEY_CLI_TRIAL_H

#include "cli/rehearsal/image.h"
#include "cli/rehearsal/run.h"
#include "cli/report/outcome.h"

typedef struct Trials
{
	const SentScript *up;
	const SentScript *down; /* may have no statements */
	Array *outcomes;		/* the trials append to this */

	/* The saved states before the migration, and after it has run once */
	int before;
	int after;

	ScriptRun once;
	Image *clean; /* image of "after"; NULL until it is needed */
} Trials;

/* Call these in order, and the last three only if try_once() returns true. */
extern bool try_once(Trials *trials);
extern void try_again(Trials *trials);
extern void try_crashes(Trials *trials);
extern void try_down(Trials *trials);

/* Shared by trial.c and crash.c */
extern void trials_report(Trials *trials, const char *trial, Verdict verdict,
						  int line, const char *detail);
extern bool trials_report_unexercised(Trials *trials, const char *trial,
									  int count);
extern const Image *trials_clean_image(Trials *trials);

#endif /* IDEMKEY_CLI_TRIAL_H */
