/*
 * trial.h
 *		What the trials of one migration have in common.
 */
#ifndef IDEMKEY_CLI_TRIAL_H
#define IDEMKEY_CLI_TRIAL_H

#include "cli/rehearsal/blame.h"
#include "cli/rehearsal/image.h"
#include "cli/rehearsal/run.h"

typedef struct Trials
{
	const SentScript *up;
	const SentScript *down; /* may have no statements */
	bool is_check; /* is it for "check", which lets a down file differ? */
	bool has_made_up_rows;

	/*
	 * Set if a trial went to change roles or settings.  The trials must then
	 * start again, in copies of the cluster.
	 */
	bool needs_cluster;

	ScriptRun once;
	Image *before; /* of the schema, if try_down() will need it */
	Image *after;  /* NULL until it is needed */
} Trials;

/* Run a script in the selected copy.  See run_script(). */
extern ScriptRun trials_run(Trials *trials, const SentScript *script,
							RunPlan plan);

/* Observe something at a line of the migration, or at none if that is 0. */
extern Observation *trials_observe(const Trials *trials, Trial trial,
								   ObservationKind kind, int line,
								   const char *message);

/*
 * Observe that a trial proves nothing, if any of the first "count" statements
 * was idle.  Returns false if none was.
 */
extern bool trials_observe_inconclusive(const Trials *trials, Trial trial,
										int count);

/* Take an image of the selected copy, to compare runs by. */
extern Image *trials_take_image(const Trials *trials);

/* Return the image after one clean run.  This may select COPY_WORK. */
extern const Image *trials_image_after(Trials *trials);

extern void trials_free_images(Trials *trials);

#endif /* IDEMKEY_CLI_TRIAL_H */
