/*
 * rule_table.c
 *		The table of rules, built from rules.def.  The command links this too.
 */
#include "c.h"

#include "lint/report/rule_table.h"

const char *const severity_names[] = {"low", "medium", "high", "critical"};

const Rule lint_rules[RULE_COUNT] = {
#define RULE(symbol, ...) {__VA_ARGS__},
#include "lint/report/rules.def"
#undef RULE
};

StaticAssertDecl(RULE_COUNT <= sizeof(RuleSet) * BITS_PER_BYTE,
				 "a RuleSet needs a bit for each rule");

/* Return the rule of this name, or NULL. */
const Rule *
rule_named(const char *name)
{
	for (const Rule *rule = lint_rules; rule < lint_rules + RULE_COUNT; rule++)
	{
		if (strcmp(rule->name, name) == 0)
			return rule;
	}
	return NULL;
}

/*
 * Return the one rule of this name, or all the rules of this hazard, or none.
 */
RuleSet
rules_named(const char *rule_or_hazard)
{
	RuleSet rules = 0;

	for (RuleId id = 0; id < RULE_COUNT; id++)
	{
		if (strcmp(lint_rules[id].name, rule_or_hazard) == 0 ||
			strcmp(lint_rules[id].hazard, rule_or_hazard) == 0)
			rules |= RULE_BIT(id);
	}
	return rules;
}
