/*
 * github.c
 *		The format for GitHub Actions: workflow commands that annotate a diff.
 */
#include "postgres_fe.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/report/format.h"

/* The characters that must be escaped in a message, and in a property */
#define MESSAGE_SPECIALS "%\n"
#define PROPERTY_SPECIALS MESSAGE_SPECIALS ":,"

static void
print_encoded(const char *text, const char *specials)
{
	char *lines = visible_lines(text);

	for (const char *p = lines; *p != '\0'; p++)
	{
		if (strchr(specials, *p))
			printf("%%%02X", *p);
		else
			putchar(*p);
	}
	pg_free(lines);
}

static void
github_finding(const Report *report, const ReportedFinding *finding)
{
	printf("::%s file=", finding->severity == SEVERITY_LOW
							 ? "notice"
							 : severity_level(finding->severity));
	print_encoded(path_undotted(finding->file), PROPERTY_SPECIALS);
	printf(",line=%d,col=%d,title=", finding->line, finding->column);
	print_encoded(finding->rule, PROPERTY_SPECIALS);
	fputs("::", stdout);
	print_encoded(finding->message, MESSAGE_SPECIALS);
	if (finding->fix)
	{
		print_encoded("\n\nInstead:\n", MESSAGE_SPECIALS);
		print_encoded(finding->fix, MESSAGE_SPECIALS);
	}
	putchar('\n');
}

const Format github_format = {.name = "github", .finding = github_finding};
