/*
 * finding.h
 *		Keeping the findings of a deploy until it ends.
 */
#ifndef IDEMKEY_REPORT_FINDING_H
#define IDEMKEY_REPORT_FINDING_H

#include "lint/report/detector.h"

/* A finding that is shown.  The strings last only while it is visited. */
typedef struct FindingRow
{
	const Site *site;
	const Rule *rule;
	Severity severity;
	const char *message;
	const char *fix;
} FindingRow;

typedef void (*FindingVisitor)(const FindingRow *row, void *arg);

extern void findings_begin(Deploy *deploy);
extern void findings_end(Deploy *deploy, const Severity *severities,
						 FindingVisitor visit, void *arg);

#endif /* IDEMKEY_REPORT_FINDING_H */
