/*
 * explain.c
 *		idemkey explain: printing the table of rules, or one rule.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/report/format.h"
#include "cli/usage.h"

#define PAGE_WIDTH 78
#define INDENT 2

/* Print a heading, and then indented text wrapped to the page's width. */
static void
print_section(const char *heading, const char *text)
{
	printf("\n%s\n", heading);
	while (*text != '\0')
	{
		int length = strlen(text);

		if (length > PAGE_WIDTH - INDENT)
		{
			length = PAGE_WIDTH - INDENT;
			while (length > 1 && text[length] != ' ')
				length--;
		}
		printf("%*s%.*s\n", INDENT, "", length, text);
		text += length + (text[length] == ' ');
	}
}

/* Print the full description of one rule. */
static void
describe_rule(const Rule *rule)
{
	printf("%s\n%*shazard %s, severity %s, effort %s\n", rule->name, INDENT, "",
		   rule->hazard, severity_name(rule->severity), rule->effort);
	print_section("Fires on", rule->summary);
	print_section("Harm", rule->harm);
	print_section("Instead", rule->advice);
	print_section("To silence it for one statement",
				  psprintf("-- idemkey: ignore %s -- your reason", rule->name));
}

/* Print one line for each rule in the set. */
static void
list_rules(RuleSet rules)
{
	for (RuleId id = 0; id < RULE_COUNT; id++)
	{
		const Rule *rule = &lint_rules[id];

		if (rules & RULE_BIT(id))
			printf("%-28s %-14s %-9s %s\n", rule->name, rule->hazard,
				   severity_name(rule->severity), rule->summary);
	}
}

/* Run "idemkey explain", and return the exit status. */
int
explain_main(int argc, char **argv)
{
	if (argc > 2)
		fail("explain takes one rule\n" TRY_HELP);

	if (argc == 1)
		list_rules(~(RuleSet) 0);
	else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		show_help();
	else if (rule_named(argv[1]))
		describe_rule(rule_named(argv[1]));
	else if (rules_named(argv[1]) != 0)
		list_rules(rules_named(argv[1]));
	else
		fail("unrecognized rule \"%s\"\n\"idemkey explain\" lists the rules.",
			 argv[1]);
	return EXIT_SUCCESS;
}
