/*
 * rule_table.h
 *		The table of rules, built from rules.def.
 *
 * The command includes this too, so it must use nothing from the server.
 */
#ifndef IDEMKEY_REPORT_RULE_TABLE_H
#define IDEMKEY_REPORT_RULE_TABLE_H

typedef enum Severity
{
	SEVERITY_LOW,
	SEVERITY_MEDIUM,
	SEVERITY_HIGH,
	SEVERITY_CRITICAL
} Severity;

extern const char *const severity_names[SEVERITY_CRITICAL + 1];

typedef enum RuleId
{
#define RULE(symbol, ...) RULE_##symbol,
#include "lint/report/rules.def"
#undef RULE
	RULE_COUNT,
	RULE_NONE = RULE_COUNT
} RuleId;

/* One bit for each RuleId */
typedef uint64 RuleSet;

#define RULE_BIT(id) ((RuleSet) 1 << (id))

typedef struct Rule
{
	const char *name;
	const char *hazard;
	Severity severity;
	const char *effort;
	const char *summary; /* what it fires on */
	const char *harm;
	const char *advice;
} Rule;

extern const Rule lint_rules[RULE_COUNT];

extern const Rule *rule_named(const char *name);
extern RuleSet rules_named(const char *rule_or_hazard);

#endif /* IDEMKEY_REPORT_RULE_TABLE_H */
