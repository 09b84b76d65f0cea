/*
 * gitlab.c
 *		The format for GitLab's merge requests: a code quality report.
 */
#include "postgres_fe.h"

#include "common/hashfn.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/report/format.h"

static const char *const levels[] = {[SEVERITY_LOW] = "info",
									 [SEVERITY_MEDIUM] = "minor",
									 [SEVERITY_HIGH] = "major",
									 [SEVERITY_CRITICAL] = "critical"};

/*
 * Return a finding's fingerprint.  GitLab shows one finding for each, and
 * compares them between branches.  A linter's message can give a table's size,
 * which changes, so we leave the message out, and number the findings of one
 * rule at one place instead.  Those arrive consecutively.
 */
static uint64
fingerprint(const char *path, const ReportedFinding *finding)
{
	static char *previous;
	static int repeats;
	char *key =
		psprintf("%s:%d:%d:%s:%s", path, finding->line, finding->column,
				 finding->rule, finding->source ? "" : finding->message);

	repeats = previous && strcmp(previous, key) == 0 ? repeats + 1 : 0;
	pg_free(previous);
	previous = key;
	return hash_bytes_extended((unsigned char *) key, strlen(key), repeats);
}

static void
gitlab_finding(const Report *report, const ReportedFinding *finding)
{
	const char *path = path_in_repository(finding->file);

	printf("%s\n  {\"description\": ", report->count == 0 ? "[" : ",");
	print_json(finding->message);
	fputs(", \"check_name\": ", stdout);
	print_json(finding->rule);
	printf(", \"fingerprint\": \"%016llx\", \"severity\": \"%s\"",
		   (unsigned long long) fingerprint(path, finding),
		   levels[finding->severity]);
	fputs(", \"location\": {\"path\": ", stdout);
	print_json(path);
	printf(", \"lines\": {\"begin\": %d}}}", finding->line);
}

static void
gitlab_end(const Report *report)
{
	puts(report->count == 0 ? "[]" : "\n]");
}

const Format gitlab_format = {"gitlab", NULL, gitlab_finding, gitlab_end};
