/*
 * text.c
 *		The format for people: the line, a caret, the harm and the fix.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/escape.h"
#include "cli/report/observation.h"

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define GREEN "\033[32m"

static const char *const severity_colours[] = {
	[SEVERITY_LOW] = "\033[1;36m",
	[SEVERITY_MEDIUM] = "\033[1;33m",
	[SEVERITY_HIGH] = "\033[1;31m",
	[SEVERITY_CRITICAL] = "\033[1;35m",
};

/* After this many findings of one rule in a file, the others get one line. */
#define MOST_IN_FULL 3

static bool in_colour;
static int shortened;	 /* findings that got one line */
static bool after_short; /* was the last finding one of those? */

/* Return a terminal's colour code, or nothing if the output has no colour. */
static const char *
paint(const char *colour)
{
	return in_colour ? colour : "";
}

static void
text_begin(const Report *report)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	in_colour = isatty(STDOUT_FILENO) && !(refusal && refusal[0] != '\0') &&
				!(terminal && strcmp(terminal, "dumb") == 0);
}

static void
print_heading(const ReportedFinding *finding)
{
	char *file = visible(finding->file);
	char *message = visible(finding->message);

	printf("%s%s:%d:%d:%s %s%s:%s %s %s[%s]%s\n", paint(BOLD), file,
		   finding->line, finding->column, paint(PLAIN),
		   paint(severity_colours[finding->severity]),
		   severity_name(finding->severity), paint(PLAIN), message, paint(DIM),
		   finding->rule, paint(PLAIN));
	pg_free(file);
	pg_free(message);
}

/* Print a finding's line of the file, with a caret under its place. */
static void
print_source(const ReportedFinding *finding)
{
	Excerpt excerpt = excerpt_at(finding->source);
	char number[16];
	int width = snprintf(number, sizeof(number), "%5d", finding->line);

	printf("%s%s |%s %s\n", paint(DIM), number, paint(PLAIN), excerpt.text);
	printf("%s%*s |%s %*s%s^%s\n", paint(DIM), width, "", paint(PLAIN),
		   excerpt.caret, "", paint(severity_colours[finding->severity]),
		   paint(PLAIN));
	pg_free(excerpt.text);
}

static void
print_fix(const char *fix)
{
	char *lines = visible_lines(fix);

	printf("  %sInstead:%s\n", paint(BOLD), paint(PLAIN));
	for (char *rest = lines; rest && *rest != '\0';)
	{
		const char *line = strsep(&rest, "\n");

		if (line[0] != '\0')
			printf("    %s%s%s", paint(GREEN), line, paint(PLAIN));
		putchar('\n');
	}
	pg_free(lines);
}

/* Count a finding among those of its rule in its file. */
static int
count_in_file(const Rule *rule, const char *file)
{
	static const char *last_file;
	static int counts[RULE_COUNT];

	if (file != last_file)
		memset(counts, 0, sizeof(counts));
	last_file = file;
	return ++counts[rule - lint_rules];
}

static void
text_finding(const Report *report, const ReportedFinding *finding)
{
	const Rule *rule = rule_named(finding->rule);
	bool is_short = rule && rule != &lint_rules[RULE_SYNTAX_ERROR] &&
					count_in_file(rule, finding->file) > MOST_IN_FULL;

	if (after_short && !is_short)
		putchar('\n');
	after_short = is_short;
	shortened += is_short;
	print_heading(finding);
	if (is_short)
		return;

	print_source(finding);
	if (rule)
		printf("  %sHarm:%s %s\n", paint(BOLD), paint(PLAIN), rule->harm);
	if (finding->fix)
		print_fix(finding->fix);
	putchar('\n');
}

static void
text_end(const Report *report)
{
	if (after_short)
		putchar('\n');
	if (shortened > 0)
		printf("Only a rule's first %d findings in a file show their fixes. "
			   "--format markdown shows all.\n",
			   MOST_IN_FULL);
	printf("%s.\n", report_summary(report));
}

static void
print_observation(const Observation *observation)
{
	const Verdict *verdict = verdict_of(observation);
	char *lines = visible_lines(observation->detail);

	printf("  %-6s %s%s%s\n", trial_name(observation),
		   paint(verdict->is_problem ? severity_colours[verdict->severity]
									 : GREEN),
		   verdict->name, paint(PLAIN));
	for (char *rest = lines; rest && *rest != '\0';)
		printf("           %s\n", strsep(&rest, "\n"));
	pg_free(lines);
}

static void
text_rehearsal(const Array *observations)
{
	text_begin(NULL);
	for (int i = 0; i < observations->count; i++)
	{
		const Observation *observation = observations->items[i];

		if (begins_file(observations, i))
			printf("%s%s%s%s\n", i > 0 ? "\n" : "", paint(BOLD),
				   visible(observation->file), paint(PLAIN));
		print_observation(observation);
	}
	printf("%s%s.\n", observations->count > 0 ? "\n" : "",
		   rehearsal_summary(observations));
}

const Format text_format = {"text", text_begin, text_finding, text_end,
							text_rehearsal};
