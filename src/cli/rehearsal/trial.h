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
	bool is_check; /* is it for "check", which lets a down file differ? */
	bool has_made_up_rows;
	Array outcomes;

	/*
	 * Set if a trial went to change roles or settings.  The trials must then
	 * start again, in copies of the cluster.
	 */
	bool needs_cluster;

	ScriptRun once;
	Image *before; /* of the schema, if try_down() will need it */
	Image *after;  /* NULL until it is needed */
} Trials;

/*
 * Run the migration in COPY_WORK.  If that sets no once.error, call
 * try_the_rest(), which commits nothing more there.
 */
extern void try_once(Trials *trials);
extern void try_the_rest(Trials *trials);
extern void trials_free(Trials *trials);

extern void trials_report(Trials *trials, const char *trial, Verdict verdict,
						  int line, const char *detail);

/* Shared by the trials' files */
extern void try_again(Trials *trials);
extern void try_crashes(Trials *trials);
extern void try_down(Trials *trials);
extern ScriptRun trials_run(Trials *trials, const SentScript *script, int first,
							int fatal_commit);
extern bool trials_report_unexercised(Trials *trials, const char *trial,
									  int count);
extern Image *trials_take_image(const Trials *trials);
extern const Image *trials_image_after(Trials *trials);

#endif /* IDEMKEY_CLI_TRIAL_H */
