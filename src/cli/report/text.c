/*
 * text.c
 *		The format for people: the line, a caret, the harm and the fix.
 *
 * Findings arrive in file order.  We keep them until the end, in a Group for
 * each degree of urgency, so that the report starts with what matters most.
 */
#include "postgres_fe.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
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

/*
 * After this many findings of one rule in a file, the others get no more than
 * their message.
 */
#define MOST_IN_FULL 3

/*
 * A fix of more lines than this is printed only with its rule's first finding.
 */
#define SHORT_FIX_LINES 5

/* Lines are wrapped to the terminal's width, within these limits. */
#define LEAST_WIDTH 40
#define MOST_WIDTH 100

/* The rules that stop the deploy, besides those of the hazard "invalid" */
#define FAILING_RULES                                                          \
	(RULE_BIT(RULE_REQUIRED_COLUMN) | RULE_BIT(RULE_MISSING_BACKFILL))

/* The rules that lose data, besides those that are critical */
#define LOSING_RULES                                                           \
	(RULE_BIT(RULE_DATA_LOSS) | RULE_BIT(RULE_DROP_COLUMN) |                   \
	 RULE_BIT(RULE_DROP_TABLE) | RULE_BIT(RULE_DROP_CASCADE))

typedef enum Urgency
{
	URGENCY_FAILS,
	URGENCY_LOSES,
	URGENCY_HIGH,
	URGENCY_MEDIUM,
	URGENCY_LOW,
	URGENCY_COUNT
} Urgency;

/* What a Group has had of one rule */
typedef struct Tally
{
	int count;
	const char *file; /* of the last finding */
	int in_file;
	char *fix; /* the last that was printed */
} Tally;

/* The findings of one Urgency */
typedef struct Group
{
	StringInfoData text;
	Tally rules[RULE_COUNT];
} Group;

static Group groups[URGENCY_COUNT];
static bool in_colour;
static int width = MOST_WIDTH;
static bool has_hidden_fix;

/* Return a terminal's colour code, or nothing if the output has no colour. */
static const char *
paint(const char *colour)
{
	return in_colour ? colour : "";
}

/* Decide on colour and width. */
static void
text_begin(const Report *report)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	struct winsize size;

	in_colour = isatty(STDOUT_FILENO) && !(refusal && refusal[0] != '\0') &&
				!(terminal && strcmp(terminal, "dumb") == 0);
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		width = Min(Max(size.ws_col, LEAST_WIDTH), MOST_WIDTH);
	for (int i = 0; i < URGENCY_COUNT; i++)
		initStringInfo(&groups[i].text);
}

/*
 * Append the words of a text, on a line that already takes "column" columns.  A
 * word that does not fit begins a new line with "indent".  Returns the last
 * line's width.
 */
static int
append_wrapped(StringInfo out, int column, const char *indent, const char *text)
{
	StringInfoData word;

	initStringInfo(&word);
	while (*text != '\0')
	{
		int spaces = (int) strspn(text, " ");
		int length = 0;

		resetStringInfo(&word);
		for (text += spaces; *text != '\0' && *text != ' ';)
			length += append_visible(&word, &text);
		if (spaces > 0 && column + spaces + length > width)
		{
			appendStringInfo(out, "\n%s", indent);
			column = (int) strlen(indent);
			spaces = 0;
		}
		appendStringInfo(out, "%*s%s", spaces, "", word.data);
		column += spaces + length;
	}
	pg_free(word.data);
	return column;
}

/* Append a finding's place, severity, message and rule. */
static void
append_heading(StringInfo out, const ReportedFinding *finding)
{
	char *place =
		psprintf("%s:%d:%d:", finding->file, finding->line, finding->column);
	char *message = psprintf(" %s", finding->message);
	char *rule = psprintf(" [%s]", finding->rule);
	int column = (int) strlen(severity_name(finding->severity)) + 2;

	appendStringInfoString(out, paint(BOLD));
	for (const char *p = place; *p != '\0';)
		column += append_visible(out, &p);
	appendStringInfo(out, "%s %s%s:%s", paint(PLAIN),
					 paint(severity_colours[finding->severity]),
					 severity_name(finding->severity), paint(PLAIN));
	column = append_wrapped(out, column, "  ", message);
	appendStringInfoString(out, paint(DIM));
	append_wrapped(out, column, "  ", rule);
	appendStringInfo(out, "%s\n", paint(PLAIN));
	pg_free(place);
	pg_free(message);
	pg_free(rule);
}

/* Append a finding's line of the file, with a caret under its place. */
static void
append_source(StringInfo out, const ReportedFinding *finding)
{
	Excerpt excerpt = excerpt_at(finding->source);
	char number[16];
	int margin = snprintf(number, sizeof(number), "%5d", finding->line);

	appendStringInfo(out, "%s%s |%s %s\n", paint(DIM), number, paint(PLAIN),
					 excerpt.text);
	appendStringInfo(out, "%s%*s |%s %*s%s^%s\n", paint(DIM), margin, "",
					 paint(PLAIN), excerpt.caret, "",
					 paint(severity_colours[finding->severity]), paint(PLAIN));
	pg_free(excerpt.text);
}

/*
 * Append a fix.  We wrap its advice, which begins with a capital, but not its
 * SQL or its markers, which must stay as they are.
 */
static void
append_fix(StringInfo out, const char *fix)
{
	char *lines = visible_lines(fix);

	appendStringInfo(out, "  %sInstead:%s\n", paint(BOLD), paint(PLAIN));
	for (char *rest = lines; rest && *rest != '\0';)
	{
		const char *line = strsep(&rest, "\n");

		appendStringInfo(out, "%s%s", *line ? "    " : "", paint(GREEN));
		if (begins_with(line, "-- ") && line[3] >= 'A' && line[3] <= 'Z')
			append_wrapped(out, 4, "    -- ", line);
		else
			appendStringInfoString(out, line);
		appendStringInfo(out, "%s\n", paint(PLAIN));
	}
	pg_free(lines);
}

/* Is a fix too long to print with each finding of its rule? */
static bool
is_plan(const char *fix)
{
	int lines = 1;

	for (const char *p = fix; *p != '\0'; p++)
		lines += *p == '\n';
	return lines > SHORT_FIX_LINES;
}

static Urgency
urgency_of(const ReportedFinding *finding, RuleId rule)
{
	if (finding->severity == SEVERITY_LOW)
		return URGENCY_LOW;
	if (strcmp(finding->hazard, "invalid") == 0 ||
		(RULE_BIT(rule) & FAILING_RULES))
		return URGENCY_FAILS;
	if (finding->severity == SEVERITY_CRITICAL ||
		(RULE_BIT(rule) & LOSING_RULES))
		return URGENCY_LOSES;
	return finding->severity == SEVERITY_HIGH ? URGENCY_HIGH : URGENCY_MEDIUM;
}

/* Add a finding to its Group, without what the Group has said of its rule. */
static void
text_finding(const Report *report, const ReportedFinding *finding)
{
	const Rule *rule = rule_named(finding->rule);
	Group *group;
	Tally *tally;
	bool is_brief;

	if (rule == NULL)
		fail("the server gave a rule that this command does not know");
	group = &groups[urgency_of(finding, rule - lint_rules)];
	tally = &group->rules[rule - lint_rules];
	tally->in_file = tally->file == finding->file ? tally->in_file + 1 : 1;
	tally->file = finding->file;
	is_brief =
		tally->in_file > MOST_IN_FULL && rule != &lint_rules[RULE_SYNTAX_ERROR];

	if (group->text.len > 0 &&
		(!is_brief || tally->in_file == MOST_IN_FULL + 1))
		appendStringInfoChar(&group->text, '\n');
	append_heading(&group->text, finding);
	if (!is_brief)
		append_source(&group->text, finding);
	if (tally->count++ == 0)
	{
		appendStringInfo(&group->text, "  %sHarm:%s ", paint(BOLD),
						 paint(PLAIN));
		append_wrapped(&group->text, strlen("  Harm: "), "    ", rule->harm);
		appendStringInfoChar(&group->text, '\n');
	}

	if (finding->fix == NULL ||
		(tally->fix && strcmp(tally->fix, finding->fix) == 0))
		return;
	if (is_brief || (tally->fix && is_plan(finding->fix)))
	{
		has_hidden_fix = true;
		return;
	}
	append_fix(&group->text, finding->fix);
	pg_free(tally->fix);
	tally->fix = pg_strdup(finding->fix);
}

/* Print a line for each rule that has findings, the most urgent rule first. */
static void
print_counts(void)
{
	RuleSet printed = 0;

	for (int first = 0; first < URGENCY_COUNT; first++)
		for (RuleId rule = 0; rule < RULE_COUNT; rule++)
		{
			int count = 0;

			if (groups[first].rules[rule].count == 0 ||
				(printed & RULE_BIT(rule)))
				continue;
			for (int i = first; i < URGENCY_COUNT; i++)
				count += groups[i].rules[rule].count;
			printf("%5d %s\n", count, lint_rules[rule].name);
			printed |= RULE_BIT(rule);
		}
}

static void
text_end(const Report *report)
{
	for (int i = 0; i < URGENCY_COUNT; i++)
		if (groups[i].text.len > 0)
			puts(groups[i].text.data);
	if (has_hidden_fix)
		puts(
			"Fixes that are like one above are left out. --format markdown has all.\n");
	print_counts();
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
