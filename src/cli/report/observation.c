/*
 * observation.c
 *		What a trial has seen, and the verdict under which "rehearse" prints it.
 */
#include "postgres_fe.h"

#include "cli/report/observation.h"

/* The problems come first, and the worst of those first. */
typedef enum VerdictId
{
	VERDICT_DOUBLE_APPLIES,
	VERDICT_DIVERGES,
	VERDICT_FAILS,
	VERDICT_STUCK,
	VERDICT_DIFFERS,
	VERDICT_KEEPS_INVALID_INDEX,
	VERDICT_NOT_EXERCISED,
	VERDICT_FAILS_ON_SOME_ROWS,
	VERDICT_APPLIES,
	VERDICT_NO_OP,
	VERDICT_ABORTS,
	VERDICT_RECOVERS,
	VERDICT_RESTORES,
	VERDICT_NONE
} VerdictId;

static const Verdict verdicts[VERDICT_NONE] = {
	{"double-applies", true, SEVERITY_CRITICAL, RULE_APPLIES_TWICE},
	{"diverges", true, SEVERITY_CRITICAL, RULE_CRASH_UNSAFE},
	{"fails", true, SEVERITY_HIGH, RULE_FAILS_TO_APPLY},
	{"stuck", true, SEVERITY_HIGH, RULE_CRASH_UNSAFE},
	{"differs", true, SEVERITY_MEDIUM, RULE_NONE},
	{"invalid-index-kept", true, SEVERITY_LOW, RULE_INVALID_INDEX_KEPT},
	{"not-exercised", true, SEVERITY_LOW, RULE_NOT_EXERCISED},
	{"fails-on-some-rows", true, SEVERITY_LOW, RULE_FAILS_ON_SOME_ROWS},
	{"applies"},
	{"no-op"},
	{"aborts"},
	{"recovers"},
	{"restores"},
};

static const struct
{
	const char *name;
	VerdictId verdict;
} kinds[] = {
#define OBSERVATION(symbol, verdict, rule, predictions, flags)                 \
	{#symbol, VERDICT_##verdict},
#include "lint/engine/observations.def"
#undef OBSERVATION
};

const Verdict *
verdict_of(const Observation *observation)
{
	return &verdicts[kinds[observation->kind].verdict];
}

const char *
trial_name(const Observation *observation)
{
	static const char *const names[] = {"rows",	 "once", "again",
										"crash", "down", "clients"};

	return names[observation->trial];
}

/* Put a message on one line, with a full stop after each of its own lines. */
static const char *
as_sentences(const char *message)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *p = message;; p++)
	{
		bool ends = *p == '\0' || (*p == '\n' && p[1] != ' ');

		if (ends && text.len > 0 &&
			strchr(".:?", text.data[text.len - 1]) == NULL)
			appendStringInfoChar(&text, '.');
		if (*p == '\0')
			return text.data;
		appendStringInfoChar(&text, *p == '\n' ? ' ' : *p);
		if (*p == '\n')
			p += strspn(p + 1, " ");
	}
}

Json *
observations_for_linter(const Array *observations)
{
	Json *list = json_make(JSON_ARRAY, NULL);

	for (int i = 0; i < observations->count; i++)
	{
		const Observation *observation = observations->items[i];
		Json *item = json_make(JSON_OBJECT, NULL);

		json_set(item, "kind",
				 json_make(JSON_STRING, kinds[observation->kind].name));
		json_set(item, "lines", observation->lines);
		json_set(item, "message",
				 json_make(JSON_STRING, as_sentences(observation->message)));
		if (observation->subject != NULL)
			json_set(item, "subject",
					 json_make(JSON_STRING, observation->subject));
		array_append(&list->children, item);
	}
	return list;
}

/* Is it a note on a first run that went to its end? */
static bool
is_note(const Observation *observation)
{
	return observation->trial == TRIAL_ONCE &&
		   kinds[observation->kind].verdict != VERDICT_FAILS;
}

/* An Observation, and its place among those of its file */
typedef struct Ranked
{
	const Observation *observation;
	int position;
} Ranked;

/*
 * Order by trial.  Notes are in the order of their lines, and others as seen.
 */
static int
compare_ranked(const void *a, const void *b)
{
	const Observation *first = ((const Ranked *) a)->observation;
	const Observation *second = ((const Ranked *) b)->observation;

	if (first->trial != second->trial)
		return (int) first->trial - (int) second->trial;
	if (is_note(first) != is_note(second))
		return is_note(second) - is_note(first);
	if (is_note(first) && first->line != second->line)
		return first->line - second->line;
	return ((const Ranked *) a)->position - ((const Ranked *) b)->position;
}

/* Are two Observations printed as one?  The first may be NULL. */
static bool
are_joined(const Observation *first, const Observation *second)
{
	return first != NULL && first->trial == second->trial &&
		   (second->trial == TRIAL_AGAIN ||
			(is_note(first) && is_note(second)));
}

void
observations_arrange(Array *printed, const Array *of_file)
{
	Ranked *ranked = pg_malloc(of_file->count * sizeof(Ranked));
	Observation *row = NULL;
	StringInfoData detail = {0};

	for (int i = 0; i < of_file->count; i++)
		ranked[i] = (Ranked){of_file->items[i], i};
	qsort(ranked, of_file->count, sizeof(Ranked), compare_ranked);

	for (int i = 0; i < of_file->count; i++)
	{
		const Observation *next = ranked[i].observation;

		if (kinds[next->kind].verdict == VERDICT_NONE)
			continue;
		if (!are_joined(row, next))
		{
			row = memcpy(pg_malloc(sizeof(Observation)), next,
						 sizeof(Observation));
			array_append(printed, row);
			initStringInfo(&detail);
		}
		if (kinds[next->kind].verdict < kinds[row->kind].verdict)
			row->kind = next->kind;
		if (row->line == 0)
			row->line = next->line;
		if (*next->detail != '\0')
			appendStringInfo(&detail, "%s%s%s", detail.len > 0 ? "\n" : "",
							 is_note(next) && next->line > 0
								 ? psprintf("line %d: ", next->line)
								 : "",
							 next->detail);
		row->detail = detail.data;
	}
	pg_free(ranked);
}

bool
rehearsal_has_failed(const Array *printed)
{
	for (int i = 0; i < printed->count; i++)
	{
		if (verdict_of(printed->items[i])->severity >= SEVERITY_HIGH)
			return true;
	}
	return false;
}

bool
begins_file(const Array *printed, int index)
{
	return index == 0 || ((Observation *) printed->items[index])->file !=
							 ((Observation *) printed->items[index - 1])->file;
}

char *
rehearsal_summary(const Array *printed)
{
	const char *separator = ": ";
	int counts[lengthof(verdicts)] = {0};
	int files = 0;
	StringInfoData text;

	for (int i = 0; i < printed->count; i++)
	{
		files += begins_file(printed, i);
		counts[verdict_of(printed->items[i]) - verdicts]++;
	}

	initStringInfo(&text);
	appendStringInfo(&text, "%d file%s rehearsed", files,
					 files == 1 ? "" : "s");
	for (int i = 0; verdicts[i].is_problem; i++)
	{
		if (counts[i] == 0)
			continue;
		appendStringInfo(&text, "%s%d %s", separator, counts[i],
						 verdicts[i].name);
		separator = ", ";
	}
	return text.data;
}

/* Convert an Observation to a finding of its verdict, on one line. */
static ReportedFinding
as_finding(const Observation *observation)
{
	char *message =
		psprintf("%s: %s", trial_name(observation), observation->detail);

	for (char *p = message; (p = strchr(p, '\n')) != NULL;)
		*p = ' ';
	return (ReportedFinding){.file = observation->down_file
										 ? observation->down_file
										 : observation->file,
							 .line = Max(observation->line, 1),
							 .column = 1,
							 .rule = verdict_of(observation)->name,
							 .severity = verdict_of(observation)->severity,
							 .message = message};
}

void
report_rehearsal(const Format *format, const Array *printed)
{
	Rule rules[lengthof(verdicts)];
	Report report = {format, rules};

	if (format->rehearsal != NULL)
	{
		format->rehearsal(printed);
		return;
	}

	/* A format that describes its rules gets each under a verdict's name. */
	for (const Verdict *verdict = verdicts; verdict->is_problem; verdict++)
	{
		if (verdict->rule == RULE_NONE)
			continue;
		rules[report.rule_count] = lint_rules[verdict->rule];
		rules[report.rule_count].name = verdict->name;
		rules[report.rule_count++].severity = verdict->severity;
	}

	for (int i = 0; i < printed->count; i++)
	{
		if (verdict_of(printed->items[i])->is_problem)
		{
			ReportedFinding finding = as_finding(printed->items[i]);

			report_finding(&report, &finding);
		}
	}
	report_end(&report);
}
