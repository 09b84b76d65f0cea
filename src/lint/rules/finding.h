/*
 * finding.h
 *		Collecting the findings of a deploy, and choosing those to show.
 */
#ifndef IDEMKEY_FINDING_H
#define IDEMKEY_FINDING_H

#include "lint/rules/rule.h"

/* A finding that is shown.  The strings last only while it is visited. */
typedef struct FindingRow
{
	const Site *site;
	const Rule *rule;
	const char *message;
	const char *fix;
} FindingRow;

typedef void (*FindingVisitor)(const FindingRow *row, void *arg);

/* finding.c */
extern void findings_begin(Review *review);
extern void findings_end(Review *review, FindingVisitor visit, void *arg);

/* sift.c */
extern void findings_sift(Review *review, List *migrations, RuleSet excluded);

#endif /* IDEMKEY_FINDING_H */
