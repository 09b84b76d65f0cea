/*
 * observation.h
 *		What a trial has seen, and the verdict under which "rehearse" prints it.
 */
#ifndef IDEMKEY_CLI_OBSERVATION_H
#define IDEMKEY_CLI_OBSERVATION_H

#include "cli/base/json.h"
#include "cli/report/format.h"

typedef enum ObservationKind
{
#define OBSERVATION(symbol, ...) OBSERVED_##symbol,
#include "lint/engine/observations.def"
#undef OBSERVATION
} ObservationKind;

/* In the order in which they are printed */
typedef enum Trial
{
	TRIAL_ROWS,
	TRIAL_ONCE,
	TRIAL_AGAIN,
	TRIAL_CRASH,
	TRIAL_DOWN,
	TRIAL_CLIENTS /* old code and new, which only "check" tries */
} Trial;

typedef struct Observation
{
	const char *file;
	Trial trial;
	ObservationKind kind;
	int line;	 /* 0 if no single line is at fault */
	Json *lines; /* those of the statements that may have caused it */

	/* All text is UTF-8, and may have any number of lines. */
	const char *message; /* a sentence for a finding */
	const char *detail;	 /* what "rehearse" prints; at first, the message */
	const char *subject; /* see observations.def; usually NULL */

	/* The file that "line" is in, if a down migration failed */
	const char *down_file;
} Observation;

typedef struct Verdict
{
	const char *name;
	bool is_problem;
	Severity severity;
	RuleId rule; /* the one that says why it matters, or RULE_NONE */
} Verdict;

extern const Verdict *verdict_of(const Observation *observation);
extern const char *trial_name(const Observation *observation);

/* Describe an Array of Observations for idemkey.lint_files(). */
extern Json *observations_for_linter(const Array *observations);

/*
 * Append one file's Observations to those that "rehearse" prints.  They are put
 * in order, and those of a first or second run are joined.
 */
extern void observations_arrange(Array *printed, const Array *of_file);

/* These take the Array that observations_arrange() has made. */
extern void report_rehearsal(const Format *format, const Array *printed);
extern bool rehearsal_has_failed(const Array *printed);
extern bool begins_file(const Array *printed, int index);

/* As in "3 files rehearsed: 1 stuck, 2 not-exercised" */
extern char *rehearsal_summary(const Array *printed);

#endif /* IDEMKEY_CLI_OBSERVATION_H */
