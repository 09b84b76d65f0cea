/*
 * markdown.c
 *		The format for a review: a verdict, the findings, and a backlog.
 *
 * Findings arrive in file order but are shown by severity, so we write each to
 * a temporary file for its severity, and print those at the end.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/report/outcome.h"

/* An item of the backlog */
typedef struct Task
{
	const char *file;
	char *rule;
	int line;
	int order; /* its position among the findings */
	Severity severity;
	char effort;
} Task;

static FILE *sections[SEVERITY_COUNT];
static Array tasks;

/*
 * Must this character be escaped?  An underscore within a word need not be,
 * which keeps identifiers readable.
 */
static bool
is_markup(const char *text, const char *p)
{
	if (*p == '_')
		return p == text || !isalnum((unsigned char) p[-1]) ||
			   !isalnum((unsigned char) p[1]);
	return strchr("\\`*[]<>&|~#$", *p) != NULL;
}

static void
write_prose(FILE *out, const char *text)
{
	char *line = visible(text);

	for (const char *p = line; *p != '\0'; p++)
	{
		if (is_markup(line, p))
			fputc('\\', out);
		fputc(*p, out);
	}
	pg_free(line);
}

/*
 * Write at least "count" backticks, and more than any run of them in the text.
 */
static void
write_fence(FILE *out, const char *text, int count)
{
	while ((text = strchr(text, '`')) != NULL)
	{
		int run = strspn(text, "`");

		count = Max(count, run + 1);
		text += run;
	}
	while (count-- > 0)
		fputc('`', out);
}

static void
write_code(FILE *out, const char *text)
{
	char *line = visible(text);
	const char *padding = strchr(line, '`') ? " " : "";

	write_fence(out, line, 1);
	fprintf(out, "%s%s%s", padding, line, padding);
	write_fence(out, line, 1);
	pg_free(line);
}

static void
write_place(FILE *out, const char *file, int line)
{
	char *place = psprintf("%s:%d", file, line);

	write_code(out, place);
	pg_free(place);
}

static void
write_block(FILE *out, const char *language, const char *text)
{
	char *lines = visible_lines(text);

	write_fence(out, lines, 3);
	fprintf(out, "%s\n%s\n", language, lines);
	write_fence(out, lines, 3);
	fputc('\n', out);
	pg_free(lines);
}

static void
write_surface(FILE *out, const ReportedFinding *finding)
{
	Excerpt excerpt = excerpt_at(finding->source);
	const char *line = excerpt.text + strspn(excerpt.text, " ");

	fprintf(out, "- **Surface:** %s hazard", finding->hazard);
	if (finding->phase)
		fprintf(out, ", %s phase", finding->phase);
	if (line[0] != '\0')
	{
		fputs(", in ", out);
		write_code(out, line);
	}
	fputc('\n', out);
	pg_free(excerpt.text);
}

static const char *
effort_meaning(char effort)
{
	if (effort == 'S')
		return "under 30 minutes";
	return effort == 'M' ? "under half a day" : "days";
}

static void
write_finding(FILE *out, const ReportedFinding *finding)
{
	const Rule *rule = rule_named(finding->rule);

	fprintf(out, "\n### %s: %s\n\n", severity_name(finding->severity),
			finding->rule);
	write_surface(out, finding);
	fputs("- **Place:** ", out);
	write_place(out, finding->file, finding->line);
	fprintf(out, "\n- **What the %s does:** ",
			strcmp(finding->hazard, "rerun") == 0 ? "second run" : "deploy");
	write_prose(out, finding->message);
	if (rule)
	{
		fputs("\n- **Harm:** ", out);
		write_prose(out, rule->harm);
	}
	fprintf(out, "\n- **Effort:** %s (%s)\n", finding->effort,
			effort_meaning(finding->effort[0]));
	if (finding->fix)
	{
		fputs("\n**Fix:**\n\n", out);
		write_block(out, "sql", finding->fix);
	}
}

static void
markdown_finding(const Report *report, const ReportedFinding *finding)
{
	FILE **section = &sections[finding->severity];
	Task *task = pg_malloc(sizeof(Task));

	if (*section == NULL && (*section = tmpfile()) == NULL)
		fail("could not create a temporary file: %m");
	write_finding(*section, finding);

	*task = (Task){finding->file, pg_strdup(finding->rule), finding->line,
				   report->count, finding->severity,		finding->effort[0]};
	array_append(&tasks, task);
}

static void
print_section(FILE *section)
{
	char buffer[65536];
	bool sound = !ferror(section) && fseek(section, 0, SEEK_SET) == 0;

	while (sound && !feof(section))
	{
		fwrite(buffer, 1, fread(buffer, 1, sizeof(buffer), section), stdout);
		sound = !ferror(section);
	}
	if (!sound)
		fail("could not use a temporary file: %m");
}

/* Rank a task: the most severe first, and among those the least effort. */
static int
priority(const Task *task)
{
	int effort = task->effort == 'S' ? 0 : task->effort == 'M' ? 1 : 2;

	return task->severity * 3 - effort;
}

static int
compare_tasks(const void *a, const void *b)
{
	const Task *first = *(Task *const *) a;
	const Task *second = *(Task *const *) b;

	if (priority(first) != priority(second))
		return priority(second) - priority(first);
	return first->order - second->order;
}

static void
print_backlog(void)
{
	puts("\n## Backlog\n");
	array_sort(&tasks, compare_tasks);
	for (int i = 0; i < tasks.count; i++)
	{
		const Task *task = tasks.items[i];

		printf("%d. Fix %s at ", i + 1, task->rule);
		write_place(stdout, task->file, task->line);
		printf(" (%s, effort %c)\n", severity_name(task->severity),
			   task->effort);
	}
}

static const char *
verdict(const Report *report)
{
	if (report->counts[SEVERITY_CRITICAL] + report->counts[SEVERITY_HIGH] > 0)
		return "not safe to deploy";
	if (report->counts[SEVERITY_MEDIUM] > 0)
		return "needs care";
	return "safe to deploy";
}

static void
markdown_end(const Report *report)
{
	if (report->count > 0)
		puts("# Migration review\n");
	printf("**Verdict: %s.** %s.\n", verdict(report), report_summary(report));
	if (report->count == 0)
		return;

	puts("\n## Findings");
	for (int severity = SEVERITY_COUNT - 1; severity >= 0; severity--)
	{
		if (sections[severity])
			print_section(sections[severity]);
	}
	print_backlog();
}

static void
print_problem(const Outcome *outcome)
{
	const Rule *rule = &verdicts[outcome->verdict];

	printf("\n## %s: ", rule->name);
	write_code(stdout, outcome->file);
	printf("\n\n%s %s\n\n", rule->harm, rule->advice);
	write_block(stdout, "text",
				psprintf("%s: %s", outcome->trial, outcome->detail));
}

static void
markdown_rehearsal(const Array *outcomes)
{
	printf("# Migration rehearsal\n\n**Verdict: %s.** %s.\n",
		   rehearsal_has_failed(outcomes) ? "not safe to deploy"
										  : "no trial failed",
		   rehearsal_summary(outcomes));
	for (int i = 0; i < outcomes->count; i++)
	{
		if (is_problem(outcomes->items[i]))
			print_problem(outcomes->items[i]);
	}

	if (outcomes->count > 0)
		fputs("\n## All trials\n", stdout);
	for (int i = 0; i < outcomes->count; i++)
	{
		const Outcome *outcome = outcomes->items[i];

		if (begins_file(outcomes, i))
		{
			fputs("\n- ", stdout);
			write_code(stdout, outcome->file);
		}
		printf("%s %s %s", begins_file(outcomes, i) ? ":" : ",", outcome->trial,
			   verdicts[outcome->verdict].name);
	}
	putchar('\n');
}

const Format markdown_format = {"markdown", NULL, markdown_finding,
								markdown_end, markdown_rehearsal};
