/*
 * outcome.h
 *		The outcomes of a rehearsal's trials, and their verdicts.
 */
#ifndef IDEMKEY_CLI_OUTCOME_H
#define IDEMKEY_CLI_OUTCOME_H

#include "cli/report/format.h"

/* The problems come first. */
typedef enum Verdict
{
	VERDICT_DOUBLE_APPLIES,
	VERDICT_DIVERGES,
	VERDICT_FAILS,
	VERDICT_STUCK,
	VERDICT_DIFFERS,
	VERDICT_NOT_EXERCISED,
	VERDICT_FAILS_ON_SOME_ROWS,

	VERDICT_APPLIES,
	VERDICT_NO_OP,
	VERDICT_ABORTS,
	VERDICT_RECOVERS,
	VERDICT_RESTORES,
	VERDICT_COUNT
} Verdict;

#define PROBLEM_COUNT VERDICT_APPLIES

typedef struct Outcome
{
	const char *file;
	const char *trial;
	Verdict verdict;
	int line;			/* 0 if no single line is at fault */
	const char *detail; /* any number of lines of UTF-8 */
} Outcome;

/* The verdicts, described as Rules.  One that is no problem has only a name. */
extern const Rule verdicts[VERDICT_COUNT];

static inline bool
is_problem(const Outcome *outcome)
{
	return outcome->verdict < PROBLEM_COUNT;
}

/* These take an Array of Outcomes, in the order of their files. */
extern void report_rehearsal(const Format *format, const Array *outcomes);
extern bool rehearsal_has_failed(const Array *outcomes);
extern bool begins_file(const Array *outcomes, int index);

/* As in "3 files rehearsed: 1 stuck, 2 not-exercised" */
extern char *rehearsal_summary(const Array *outcomes);

#endif /* IDEMKEY_CLI_OUTCOME_H */
