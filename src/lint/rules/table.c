/*
 * table.c
 *		The rules, as data.  This is linked into the command too.
 */
#include "c.h"

#include "lint/rules/table.h"

const Rule lint_rules[RULE_COUNT] = {
#define RULE(symbol, ...) {__VA_ARGS__},
#include "lint/rules/rules.def"
#undef RULE
};

/* NULL if there is no such rule */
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
