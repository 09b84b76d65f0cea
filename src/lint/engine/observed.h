/*
 * observed.h
 *		Turning what "idemkey check" has observed into findings.
 */
#ifndef IDEMKEY_ENGINE_OBSERVED_H
#define IDEMKEY_ENGINE_OBSERVED_H

#include "lint/engine/json_argument.h"
#include "lint/report/detector.h"

/* The rules that only an observation can fire */
#define OBSERVED_RULES                                                         \
	(RULE_BIT(RULE_APPLIES_TWICE) | RULE_BIT(RULE_CRASH_UNSAFE) |              \
	 RULE_BIT(RULE_NOT_EXERCISED) | RULE_BIT(RULE_BREAKS_OLD_CODE) |           \
	 RULE_BIT(RULE_FAILS_TO_APPLY) | RULE_BIT(RULE_FAILS_ON_SOME_ROWS) |       \
	 RULE_BIT(RULE_SILENT_LOSS) | RULE_BIT(RULE_NO_EFFECT) |                   \
	 RULE_BIT(RULE_NEVER_WORKS))

/* Read a file's "observed".  Returns an opaque List for its Migration. */
extern List *observed_read(const Field *field);

/* Call this once the detectors have finished with the deploy. */
extern void observed_report(Deploy *deploy, const Migration *migration);

/* Return the other rules that an observation could fire at a statement. */
extern RuleSet observed_possible(const Step *step);

#endif /* IDEMKEY_ENGINE_OBSERVED_H */
