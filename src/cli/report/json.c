/*
 * json.c
 *		The format for programs: an array of findings or observations.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/report/observation.h"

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
json_rehearsal(const Array *observations)
{
	for (int i = 0; i < observations->count; i++)
	{
		const Observation *observation = observations->items[i];

		printf("%s\n  {\"file\": ", i == 0 ? "[" : ",");
		print_json(observation->file);
		print_member("trial", trial_name(observation));
		print_member("verdict", verdict_of(observation)->name);
		if (observation->line > 0)
			printf(", \"line\": %d", observation->line);
		else
			print_member("line", NULL);
		print_member("detail", observation->detail);
		putchar('}');
	}
	puts(observations->count == 0 ? "[]" : "\n]");
}

const Format json_format = {"json", NULL, json_finding, json_end,
							json_rehearsal};
