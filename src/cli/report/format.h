/*
 * format.h
 *		Findings, and the formats that write them to standard output.
 */
#ifndef IDEMKEY_CLI_FORMAT_H
#define IDEMKEY_CLI_FORMAT_H

#include "cli/base/array.h"
#include "cli/report/excerpt.h"
#include "lint/report/rule_table.h"

#define SEVERITY_COUNT (SEVERITY_CRITICAL + 1)

/* A finding.  All text is UTF-8, and only "file" outlasts the call. */
typedef struct ReportedFinding
{
	const char *file;
	int line;
	int column;
	const char *rule;
	const char *hazard;
	Severity severity;
	const char *effort;
	const char *phase; /* may be NULL */
	const char *message;
	const char *fix;			/* may be NULL */
	const TextPosition *source; /* a cursor at the finding's place */
} ReportedFinding;

typedef struct Report
{
	const struct Format *format;
	const Rule *rules; /* the rules that findings may have */
	int rule_count;
	int file_count;

	/* The findings written so far, not counting the current one */
	int count;
	int counts[SEVERITY_COUNT];
} Report;

/* An output format.  begin and end may be NULL. */
typedef struct Format
{
	const char *name;
	void (*begin)(const Report *report);
	void (*finding)(const Report *report, const ReportedFinding *finding);
	void (*end)(const Report *report);

	/*
	 * Writes Observations.  If NULL, those that are problems go to "finding".
	 */
	void (*rehearsal)(const Array *observations);
} Format;

extern const Format gcc_format;
extern const Format github_format;
extern const Format gitlab_format;
extern const Format json_format;
extern const Format markdown_format;
extern const Format sarif_format;
extern const Format text_format;

/* Nothing is written until the first call of one of these. */
extern void report_finding(Report *report, const ReportedFinding *finding);
extern void report_end(Report *report);

/* As in "3 findings in 2 files: 1 high, 2 low" */
extern char *report_summary(const Report *report);

extern const char *severity_name(Severity severity);
extern bool severity_named(const char *name, Severity *severity);

/* "error", "warning" or "note", as compilers and SARIF have it */
extern const char *severity_level(Severity severity);

#endif /* IDEMKEY_CLI_FORMAT_H */
