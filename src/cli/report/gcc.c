/*
 * gcc.c
 *		The format for editors: one line a finding, as a compiler writes it.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/report/format.h"

static void
gcc_finding(const Report *report, const ReportedFinding *finding)
{
	char *file = visible(finding->file);
	char *message = visible(finding->message);

	printf("%s:%d:%d: %s: %s [%s]\n", file, finding->line, finding->column,
		   severity_level(finding->severity), message, finding->rule);
	pg_free(file);
	pg_free(message);
}

const Format gcc_format = {.name = "gcc", .finding = gcc_finding};
