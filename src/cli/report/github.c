/*
 * github.c
 *		The format for GitHub Actions: workflow commands that annotate a diff.
 *
 * GitHub keeps a step's first ten annotations of each level, and drops the rest
 * in silence.  We choose the most severe, and list the others in the log.
 */
#include "postgres_fe.h"

#include "lib/stringinfo.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/report/format.h"

#define MOST_ANNOTATIONS 10

/* The characters that must be escaped in a message, and in a property */
#define MESSAGE_SPECIALS "%\n"
#define PROPERTY_SPECIALS MESSAGE_SPECIALS ":,"

/* A finding, in both of the forms in which it may be printed */
typedef struct Annotation
{
	Severity severity;
	int rank; /* how many of its severity came before it */
	char *command;
	char *log_line;
} Annotation;

/*
 * The first findings of each severity.  High and critical ones share one of
 * GitHub's levels, so some high ones may not fit.
 */
static Annotation annotations[SEVERITY_COUNT * MOST_ANNOTATIONS];
static int annotation_count;

/* Append printable text, percent-encoding the characters in "specials". */
static void
append_encoded(StringInfo out, const char *text, const char *specials)
{
	char *lines = visible_lines(text);

	for (const char *p = lines; *p != '\0'; p++)
	{
		if (strchr(specials, *p))
			appendStringInfo(out, "%%%02X", *p);
		else
			appendStringInfoChar(out, *p);
	}
	pg_free(lines);
}

/* Return the workflow command that annotates a finding's line. */
static char *
annotation(const ReportedFinding *finding)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "::%s file=",
					 finding->severity == SEVERITY_LOW
						 ? "notice"
						 : severity_level(finding->severity));
	append_encoded(&out, path_in_repository(finding->file), PROPERTY_SPECIALS);
	appendStringInfo(&out, ",line=%d,col=%d,title=", finding->line,
					 finding->column);
	append_encoded(&out, finding->rule, PROPERTY_SPECIALS);
	appendStringInfoString(&out, "::");
	append_encoded(&out, finding->message, MESSAGE_SPECIALS);
	if (finding->fix)
	{
		append_encoded(&out, "\n\nInstead:\n", MESSAGE_SPECIALS);
		append_encoded(&out, finding->fix, MESSAGE_SPECIALS);
	}
	return out.data;
}

/*
 * Return a finding as a plain line for the log.  GitHub reads "##[" anywhere in
 * a line as a command, so we break that sequence.
 */
static char *
log_line(const ReportedFinding *finding)
{
	char *raw =
		psprintf("%s at %s:%d:%d: %s [%s]", severity_name(finding->severity),
				 finding->file, finding->line, finding->column,
				 finding->message, finding->rule);
	char *line = visible(raw);

	for (char *p = line; (p = strstr(p, "##[")) != NULL;)
		p[1] = ' ';
	pg_free(raw);
	return line;
}

/* Keep a finding for an annotation, or log it if its severity has enough. */
static void
github_finding(const Report *report, const ReportedFinding *finding)
{
	int rank = report->counts[finding->severity];
	char *line = log_line(finding);

	if (rank < MOST_ANNOTATIONS)
	{
		annotations[annotation_count++] =
			(Annotation){finding->severity, rank, annotation(finding), line};
		return;
	}
	puts(line);
	pg_free(line);
}

/* Print the annotations that fit, and log the other findings that we kept. */
static void
github_end(const Report *report)
{
	int room_for_high = MOST_ANNOTATIONS - report->counts[SEVERITY_CRITICAL];
	int left_out = report->count;

	for (int i = 0; i < annotation_count; i++)
	{
		const Annotation *each = &annotations[i];
		bool fits =
			each->severity != SEVERITY_HIGH || each->rank < room_for_high;

		puts(fits ? each->command : each->log_line);
		left_out -= fits;
	}
	if (left_out > 0)
		printf("%d more finding%s left out of the annotations, since GitHub "
			   "shows %d of each level. This log lists them all.\n",
			   left_out, left_out == 1 ? " was" : "s were", MOST_ANNOTATIONS);
}

const Format github_format = {"github", NULL, github_finding, github_end};
