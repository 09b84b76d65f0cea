/*
 * json.c
 *		The format for programs: an array of findings or outcomes.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/report/outcome.h"

static void
print_member(const char *key, const char *value)
{
	printf(", \"%s\": ", key);
	print_json(value);
}

static void
json_finding(const Report *report, const ReportedFinding *finding)
{
	printf("%s\n  {\"file\": ", report->count == 0 ? "[" : ",");
	print_json(finding->file);
	printf(", \"line\": %d, \"col\": %d", finding->line, finding->column);
	print_member("rule", finding->rule);
	print_member("hazard", finding->hazard);
	print_member("severity", severity_name(finding->severity));
	print_member("effort", finding->effort);
	print_member("phase", finding->phase);
	print_member("message", finding->message);
	print_member("fix", finding->fix);
	putchar('}');
}

static void
json_end(const Report *report)
{
	puts(report->count == 0 ? "[]" : "\n]");
}

static void
json_rehearsal(const Array *outcomes)
{
	for (int i = 0; i < outcomes->count; i++)
	{
		const Outcome *outcome = outcomes->items[i];

		printf("%s\n  {\"file\": ", i == 0 ? "[" : ",");
		print_json(outcome->file);
		print_member("trial", outcome->trial);
		print_member("verdict", verdicts[outcome->verdict].name);
		if (outcome->line > 0)
			printf(", \"line\": %d", outcome->line);
		else
			print_member("line", NULL);
		print_member("detail", outcome->detail);
		putchar('}');
	}
	puts(outcomes->count == 0 ? "[]" : "\n]");
}

const Format json_format = {"json", NULL, json_finding, json_end,
							json_rehearsal};
