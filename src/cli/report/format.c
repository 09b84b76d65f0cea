/*
 * format.c
 *		What the formats have in common.
 */
#include "postgres_fe.h"

#include "lib/stringinfo.h"

#include "cli/base/message.h"
#include "cli/report/format.h"

/* Write the format's opening, if no finding has been written yet. */
static void
begin_once(const Report *report)
{
	warnings_flush();
	if (report->count == 0 && report->format->begin)
		report->format->begin(report);
}

void
report_finding(Report *report, const ReportedFinding *finding)
{
	begin_once(report);
	report->format->finding(report, finding);
	report->count++;
	report->counts[finding->severity]++;
}

void
report_end(Report *report)
{
	begin_once(report);
	if (report->format->end)
		report->format->end(report);
}

char *
report_summary(const Report *report)
{
	const char *separator = ": ";
	StringInfoData text;

	initStringInfo(&text);
	if (report->count == 0)
		appendStringInfoString(&text, "No findings");
	else
		appendStringInfo(&text, "%d finding%s", report->count,
						 report->count == 1 ? "" : "s");
	appendStringInfo(&text, " in %d file%s", report->file_count,
					 report->file_count == 1 ? "" : "s");

	for (int severity = SEVERITY_COUNT - 1; severity >= 0; severity--)
	{
		if (report->counts[severity] == 0)
			continue;
		appendStringInfo(&text, "%s%d %s", separator, report->counts[severity],
						 severity_names[severity]);
		separator = ", ";
	}
	return text.data;
}

const char *
severity_name(Severity severity)
{
	return severity_names[severity];
}

bool
severity_named(const char *name, Severity *severity)
{
	for (*severity = 0; *severity < SEVERITY_COUNT; ++*severity)
	{
		if (pg_strcasecmp(severity_names[*severity], name) == 0)
			return true;
	}
	return false;
}

const char *
severity_level(Severity severity)
{
	if (severity >= SEVERITY_HIGH)
		return "error";
	return severity == SEVERITY_MEDIUM ? "warning" : "note";
}
