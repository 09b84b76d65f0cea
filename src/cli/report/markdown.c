/*
 * markdown.c
 *		The format for a review: a verdict, the findings, and a backlog.
 *
 * Findings arrive in file order but are shown by severity, so we print them at
 * the end.  GitHub refuses a job summary of more than 1 MiB, so we leave out
 * the least severe findings if we must, and say so.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/report/observation.h"

/*
 * What findings or trials may take.  The rest is for headings and the verdict.
 */
#define ROOM (MEGABYTE - 4096)

/* A finding, as it is written in full and in the backlog */
typedef struct Task
{
	char *section;
	char *item;
	int order; /* its position among the findings */
	Severity severity;
	char effort;
} Task;

/* Text that is written to memory */
typedef struct Passage
{
	FILE *out;
	char *text;
	size_t length;
} Passage;

/* We keep only as many Tasks of each severity as could fit. */
static Array tasks[SEVERITY_COUNT];
static size_t used[SEVERITY_COUNT];

/* Start a piece of output in memory, so that we can see whether it fits. */
static FILE *
passage_begin(Passage *passage)
{
	passage->out = open_memstream(&passage->text, &passage->length);
	if (passage->out == NULL)
		fail("out of memory");
	return passage->out;
}

/* Return the passage's text, which the caller frees. */
static char *
passage_end(Passage *passage)
{
	if (fclose(passage->out) != 0)
		fail("out of memory");
	return passage->text;
}

/* Count this many more bytes, unless there is no room for them. */
static bool
take_room(size_t *taken, size_t length)
{
	if (*taken + length > ROOM)
		return false;
	*taken += length;
	return true;
}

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

/* Write a user's text, escaping what Markdown would take for markup. */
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

/* Write the line that has a finding's hazard, its phase and its SQL. */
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

/* Return the bytes that a finding takes, in full and in the backlog. */
static size_t
task_length(const Task *task)
{
	return strlen(task->section) + strlen("99999. ") + strlen(task->item);
}

static void
markdown_finding(const Report *report, const ReportedFinding *finding)
{
	Task *task = pg_malloc(sizeof(Task));
	Passage section;
	Passage item;

	write_finding(passage_begin(&section), finding);
	fprintf(passage_begin(&item), "Fix %s at ", finding->rule);
	write_place(item.out, finding->file, finding->line);
	fprintf(item.out, " (%s, effort %c)\n", severity_name(finding->severity),
			finding->effort[0]);

	*task = (Task){passage_end(&section), passage_end(&item), report->count,
				   finding->severity, finding->effort[0]};
	if (take_room(&used[task->severity], task_length(task)))
		array_append(&tasks[task->severity], task);
	else
	{
		free(task->section);
		free(task->item);
		pg_free(task);
	}
}

/* Return the Tasks that fit, the most severe first. */
static Array
choose_tasks(void)
{
	Array chosen = {0};
	size_t taken = 0;

	for (int severity = SEVERITY_COUNT - 1; severity >= 0; severity--)
		for (int i = 0; i < tasks[severity].count; i++)
		{
			if (!take_room(&taken, task_length(tasks[severity].items[i])))
				return chosen;
			array_append(&chosen, tasks[severity].items[i]);
		}
	return chosen;
}

static void
print_left_out(int count, const char *noun)
{
	if (count > 0)
		printf("\n**%d more %s%s left out**, to keep this report under 1 MiB. "
			   "`--format text` lists them all.\n",
			   count, noun, count == 1 ? " was" : "s were");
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

/* Print the findings that were chosen as a numbered list. */
static void
print_backlog(Array *chosen)
{
	puts("\n## Backlog\n");
	array_sort(chosen, compare_tasks);
	for (int i = 0; i < chosen->count; i++)
		printf("%d. %s", i + 1, ((Task *) chosen->items[i])->item);
}

/* Sum up a report in a few words, by its worst finding. */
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
	Array chosen = choose_tasks();

	if (report->count > 0)
		puts("# Migration review\n");
	printf("**Verdict: %s.** %s.\n", verdict(report), report_summary(report));
	print_left_out(report->count - chosen.count, "finding");
	if (chosen.count == 0)
		return;

	puts("\n## Findings");
	for (int i = 0; i < chosen.count; i++)
		fputs(((Task *) chosen.items[i])->section, stdout);
	print_backlog(&chosen);
}

static void
write_problem(FILE *out, const Observation *observation)
{
	const Verdict *verdict = verdict_of(observation);

	fprintf(out, "\n## %s: ", verdict->name);
	write_code(out, observation->file);
	fputs("\n\n", out);
	if (verdict->rule != RULE_NONE)
		fprintf(out, "%s %s\n\n", lint_rules[verdict->rule].harm,
				lint_rules[verdict->rule].advice);
	write_block(
		out, "text",
		psprintf("%s: %s", trial_name(observation), observation->detail));
}

static void
write_trial(FILE *out, const Observation *observation, bool is_first)
{
	if (is_first)
	{
		fputs("\n- ", out);
		write_code(out, observation->file);
	}
	fprintf(out, "%s %s %s", is_first ? ":" : ",", trial_name(observation),
			verdict_of(observation)->name);
}

/* End a passage, and print it if there is room.  Returns whether there was. */
static bool
print_passage(Passage *passage, size_t *taken)
{
	char *text = passage_end(passage);
	bool fits = take_room(taken, passage->length);

	if (fits)
		fputs(text, stdout);
	free(text);
	return fits;
}

static void
markdown_rehearsal(const Array *observations)
{
	Passage passage;
	size_t taken = 0;
	int left_out = 0;
	int shown = 0;

	printf("# Migration rehearsal\n\n**Verdict: %s.** %s.\n",
		   rehearsal_has_failed(observations) ? "not safe to deploy"
											  : "no trial failed",
		   rehearsal_summary(observations));
	for (int i = 0; i < observations->count; i++)
	{
		if (!verdict_of(observations->items[i])->is_problem)
			continue;
		write_problem(passage_begin(&passage), observations->items[i]);
		left_out += !print_passage(&passage, &taken);
	}
	print_left_out(left_out, "problem");

	if (observations->count > 0)
		fputs("\n## All trials\n", stdout);
	for (; shown < observations->count; shown++)
	{
		write_trial(passage_begin(&passage), observations->items[shown],
					begins_file(observations, shown));
		if (!print_passage(&passage, &taken))
			break;
	}
	putchar('\n');
	print_left_out(observations->count - shown, "trial");
}

const Format markdown_format = {"markdown", NULL, markdown_finding,
								markdown_end, markdown_rehearsal};
