/*
 * sarif.c
 *		The format for code scanning services: SARIF 2.1.0.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/report/format.h"

/* SARIF reads "{0}" in a message as a placeholder, so braces are doubled. */
static void
print_message(const char *key, const char *text)
{
	StringInfoData doubled;

	initStringInfo(&doubled);
	for (; *text != '\0'; text++)
	{
		if (*text == '{' || *text == '}')
			appendStringInfoChar(&doubled, *text);
		appendStringInfoChar(&doubled, *text);
	}
	printf(", \"%s\": {\"text\": ", key);
	print_json(doubled.data);
	putchar('}');
	pg_free(doubled.data);
}

static void
print_rule(const Rule *rule)
{
	printf("    {\"id\": \"%s\"", rule->name);
	print_message("shortDescription", rule->summary);
	print_message("fullDescription", rule->harm);
	print_message("help", rule->advice);
	printf(", \"defaultConfiguration\": {\"level\": \"%s\"}",
		   severity_level(rule->severity));
	printf(", \"properties\": {\"tags\": [\"%s\"], \"severity\": \"%s\", "
		   "\"effort\": \"%s\"}}",
		   rule->hazard, severity_name(rule->severity), rule->effort);
}

static void
sarif_begin(const Report *report)
{
	puts("{\"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\", "
		 "\"version\": \"2.1.0\", \"runs\": [{\n"
		 "  \"tool\": {\"driver\": {\"name\": \"idemkey\", "
		 "\"version\": \"" IDEMKEY_VERSION "\", \"rules\": [");
	for (int i = 0; i < report->rule_count; i++)
	{
		print_rule(&report->rules[i]);
		puts(i < report->rule_count - 1 ? "," : "");
	}
	fputs("  ]}},\n"
		  "  \"columnKind\": \"unicodeCodePoints\",\n"
		  "  \"results\": [",
		  stdout);
}

static void
print_uri(const char *path)
{
	if (path[0] == '/')
		fputs("file://", stdout);
	for (const char *p = path; *p != '\0'; p++)
	{
		if (isalnum((unsigned char) *p) || strchr("-._~/", *p))
			putchar(*p);
		else
			printf("%%%02X", (unsigned char) *p);
	}
}

static void
print_location(const ReportedFinding *finding)
{
	fputs(", \"locations\": [{\"physicalLocation\": "
		  "{\"artifactLocation\": {\"uri\": \"",
		  stdout);
	print_uri(path_in_repository(finding->file));
	printf("\"}, \"region\": {\"startLine\": %d, \"startColumn\": %d}}}]",
		   finding->line, finding->column);
}

static void
sarif_finding(const Report *report, const ReportedFinding *finding)
{
	printf("%s\n    {\"ruleId\": ", report->count == 0 ? "" : ",");
	print_json(finding->rule);
	for (int i = 0; i < report->rule_count; i++)
	{
		if (strcmp(report->rules[i].name, finding->rule) == 0)
			printf(", \"ruleIndex\": %d", i);
	}
	printf(", \"level\": \"%s\"", severity_level(finding->severity));
	print_message("message", finding->message);
	print_location(finding);

	/* We cannot use SARIF's "fixes", which are edits to a single file. */
	printf(", \"properties\": {\"severity\": \"%s\", \"phase\": ",
		   severity_name(finding->severity));
	print_json(finding->phase);
	fputs(", \"fix\": ", stdout);
	print_json(finding->fix);
	fputs("}}", stdout);
}

static void
sarif_end(const Report *report)
{
	puts("\n  ]\n}]}");
}

const Format sarif_format = {"sarif", sarif_begin, sarif_finding, sarif_end};
