/*
 * outcome.c
 *		The outcomes of a rehearsal's trials, and their verdicts.
 */
#include "postgres_fe.h"

#include "lib/stringinfo.h"

#include "cli/report/outcome.h"

const Rule verdicts[VERDICT_COUNT] = {
	[VERDICT_DOUBLE_APPLIES] =
		{"double-applies", "rerun", SEVERITY_CRITICAL, "M",
		 "A second run changes the database again",
		 "A retry after a lost reply applies it twice.",
		 "Guard the change with a condition that it makes false."},
	[VERDICT_DIVERGES] =
		{"diverges", "rerun", SEVERITY_CRITICAL, "M",
		 "A crash and a re-run end elsewhere than a clean run",
		 "The runner reports success over a wrong database.",
		 "Put the steps in one transaction, or make each safe to repeat by itself."},
	[VERDICT_FAILS] =
		{"fails", "invalid", SEVERITY_HIGH, "S",
		 "The migration, or its down migration, does not run",
		 "The deploy, or its rollback, stops here.",
		 "Mend the statement, or give the rehearsal what it assumes."},
	[VERDICT_STUCK] =
		{"stuck", "rerun", SEVERITY_HIGH, "S", "A re-run cannot finish",
		 "Somebody has to repair the database by hand, in mid-deploy.",
		 "Let each step pass over what an earlier run has done."},
	[VERDICT_DIFFERS] =
		{"differs", "phase", SEVERITY_MEDIUM, "S",
		 "The down migration does not restore the schema",
		 "After a rollback, old code meets a schema that it has never seen.",
		 "Undo each change in the down migration."},
	[VERDICT_NOT_EXERCISED] = {"not-exercised", "rerun", SEVERITY_LOW, "S",
							   "A data change touched no row",
							   "The trial shows nothing about it.",
							   "Give rows that it matches to `--seed`."},
	[VERDICT_FAILS_ON_SOME_ROWS] =
		{"fails-on-some-rows", "invalid", SEVERITY_LOW, "S",
		 "The migration fails on some made-up values",
		 "It fails in the same way if the real data has such values.",
		 "Check that the real data has no such values, or correct them first."},
	[VERDICT_APPLIES] = {"applies"},
	[VERDICT_NO_OP] = {"no-op"},
	[VERDICT_ABORTS] = {"aborts"},
	[VERDICT_RECOVERS] = {"recovers"},
	[VERDICT_RESTORES] = {"restores"},
};

bool
rehearsal_has_failed(const Array *outcomes)
{
	for (int i = 0; i < outcomes->count; i++)
	{
		if (verdicts[((Outcome *) outcomes->items[i])->verdict].severity >=
			SEVERITY_HIGH)
			return true;
	}
	return false;
}

bool
begins_file(const Array *outcomes, int index)
{
	return index == 0 || ((Outcome *) outcomes->items[index])->file !=
							 ((Outcome *) outcomes->items[index - 1])->file;
}

char *
rehearsal_summary(const Array *outcomes)
{
	const char *separator = ": ";
	int counts[VERDICT_COUNT] = {0};
	int files = 0;
	StringInfoData text;

	for (int i = 0; i < outcomes->count; i++)
	{
		files += begins_file(outcomes, i);
		counts[((Outcome *) outcomes->items[i])->verdict]++;
	}

	initStringInfo(&text);
	appendStringInfo(&text, "%d file%s rehearsed", files,
					 files == 1 ? "" : "s");
	for (int verdict = 0; verdict < PROBLEM_COUNT; verdict++)
	{
		if (counts[verdict] == 0)
			continue;
		appendStringInfo(&text, "%s%d %s", separator, counts[verdict],
						 verdicts[verdict].name);
		separator = ", ";
	}
	return text.data;
}

/* Convert an outcome to a finding, with its message on one line. */
static ReportedFinding
as_finding(const Outcome *outcome)
{
	const Rule *verdict = &verdicts[outcome->verdict];
	char *message = psprintf("%s: %s", outcome->trial, outcome->detail);

	for (char *p = message; (p = strchr(p, '\n')) != NULL;)
		*p = ' ';
	return (ReportedFinding){.file = outcome->file,
							 .line = Max(outcome->line, 1),
							 .column = 1,
							 .rule = verdict->name,
							 .severity = verdict->severity,
							 .message = message};
}

void
report_rehearsal(const Format *format, const Array *outcomes)
{
	Report report = {format, verdicts, PROBLEM_COUNT};

	if (format->rehearsal != NULL)
	{
		format->rehearsal(outcomes);
		return;
	}
	for (int i = 0; i < outcomes->count; i++)
	{
		if (is_problem(outcomes->items[i]))
		{
			ReportedFinding finding = as_finding(outcomes->items[i]);

			report_finding(&report, &finding);
		}
	}
	report_end(&report);
}
