/*
 * observed.c
 *		Turning what "idemkey check" has observed into findings.
 *
 * The command runs the migrations first, and sends what it saw with each file.
 * Reporting it here means that comments, options and formats treat it like any
 * other finding.  An observation that a check has predicted becomes evidence in
 * that check's finding, so that nothing is said twice.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"

#include "lint/engine/observed.h"

/* For a kind that is only ever evidence for a prediction */
#define NO_RULE RULE_COUNT

#define MOST_STATEMENTS 3

#define REPEATS                                                                \
	(RULE_BIT(RULE_REPEATED_UPDATE) | RULE_BIT(RULE_REPEATED_INSERT) |         \
	 RULE_BIT(RULE_SWAPPED_MAPPING))
#define CRASHES                                                                \
	(RULE_BIT(RULE_PARTIAL_RERUN) | RULE_BIT(RULE_INVALID_INDEX_KEPT) |        \
	 RULE_BIT(RULE_UNNAMED_OBJECT))
#define REQUIREMENTS                                                           \
	(RULE_BIT(RULE_REQUIRED_COLUMN) | RULE_BIT(RULE_MISSING_BACKFILL))
#define REMOVALS                                                               \
	(RULE_BIT(RULE_DROP_COLUMN) | RULE_BIT(RULE_DROP_TABLE) |                  \
	 RULE_BIT(RULE_DROP_OBJECT) | RULE_BIT(RULE_RENAME_COLUMN) |               \
	 RULE_BIT(RULE_RENAME_TABLE) | RULE_BIT(RULE_RENAME_OBJECT))
#define REFUSALS                                                               \
	(RULE_BIT(RULE_SYNTAX_ERROR) | RULE_BIT(RULE_ENUM_VALUE_TOO_EARLY) |       \
	 RULE_BIT(RULE_CONCURRENTLY_IN_TRANSACTION) |                              \
	 RULE_BIT(RULE_TRANSACTION_CONTROL))

typedef struct ObservedKind
{
	const char *name;	 /* as in cli/rehearsal/observe.h */
	RuleSet predictions; /* the rules that say the same */
	RuleId rule;
	bool is_contract; /* is it what a contract file is for? */
} ObservedKind;

static const ObservedKind kinds[] = {
	{"error", REFUSALS, RULE_FAILS_TO_APPLY},
	{"data-error", REQUIREMENTS, RULE_FAILS_ON_SOME_ROWS},
	{"untried", 0, RULE_NOT_EXERCISED},
	{"rows-twice", REPEATS, RULE_APPLIES_TWICE},
	{"schema-twice",
	 RULE_BIT(RULE_UNNAMED_OBJECT) | RULE_BIT(RULE_SWAPPED_MAPPING),
	 RULE_APPLIES_TWICE},
	{"crash", CRASHES | REPEATS | RULE_BIT(RULE_APPLIES_TWICE),
	 RULE_CRASH_UNSAFE},
	{"interrupted", CRASHES, NO_RULE},
	{"removed", REMOVALS, RULE_BREAKS_OLD_CODE, true},
	{"cascaded", RULE_BIT(RULE_DROP_CASCADE), RULE_BREAKS_OLD_CODE},
	{"required", REQUIREMENTS, RULE_BREAKS_OLD_CODE, true},
	{"broken", RULE_BIT(RULE_BROKEN_DEPENDENT), RULE_BREAKS_OLD_CODE},
	{"rejected",
	 REQUIREMENTS | RULE_BIT(RULE_CHANGE_TYPE) | RULE_BIT(RULE_RENAME_OBJECT) |
		 RULE_BIT(RULE_CHANGED_CASCADE),
	 RULE_FAILS_ON_SOME_ROWS, true},
	{"sequence", RULE_BIT(RULE_SEQUENCE_RESTART), RULE_BREAKS_OLD_CODE},
	{"query", 0, RULE_BREAKS_OLD_CODE},
};

typedef struct Observed
{
	const ObservedKind *kind;
	const char *message;

	/* The first lines of the statements that may have caused it */
	Bitmapset *lines;
} Observed;

static const ObservedKind *
read_kind(const Field *field)
{
	for (int i = 0; i < lengthof(kinds); i++)
	{
		if (strcmp(kinds[i].name, field_string(field)) == 0)
			return &kinds[i];
	}
	field_invalid(field, "a kind of observation");
}

static Bitmapset *
read_lines(const Field *field)
{
	Bitmapset *lines = NULL;

	foreach_ptr (const Field, element, field_elements(field))
	{
		long line = strtol(field_scalar(element), NULL, 10);

		if (line < 1 || line > MAX_MIGRATION_MB * 1024 * 1024)
			field_invalid(element, "a line number");
		lines = bms_add_member(lines, (int) line);
	}
	return lines;
}

List *
observed_read(const Field *field)
{
	List *all = NIL;

	foreach_ptr (const Field, element, field_elements(field))
	{
		Observed *observed = palloc0(sizeof(Observed));

		foreach_ptr (const Field, member, field_members(element))
		{
			if (field_is(member, "kind"))
				observed->kind = read_kind(member);
			else if (field_is(member, "message"))
				observed->message = field_string(member);
			else if (field_is(member, "lines"))
				observed->lines = read_lines(member);
		}
		if (observed->kind == NULL || observed->message == NULL)
			field_invalid(element, "an object with a kind and a message");
		all = lappend(all, observed);
	}
	return all;
}

/* Add evidence to a site's findings of these rules.  False if it has none. */
static bool
add_evidence(const Site *site, RuleSet rules, const char *message)
{
	bool found = false;

	foreach_ptr (Finding, finding, site->findings)
	{
		if (finding->withdrawn || !(rules & RULE_BIT(finding->rule)))
			continue;
		finding->evidence =
			lappend(finding->evidence, unconstify(char *, message));
		found = true;
	}
	return found;
}

/*
 * One line of a program may send several statements, and an observation names
 * only the line.  So the site that we blame shows the first few of them.
 */
static void
show_whole_line(const List *sites, Site *blamed)
{
	int count = 1;

	foreach_ptr (const Site, site, blamed->sent ? sites : NIL)
	{
		if (site != blamed && site->sent != NULL &&
			site->place.line == blamed->place.line &&
			++count <= MOST_STATEMENTS && !strstr(blamed->sent, site->sent))
			blamed->sent = psprintf("%s %s", blamed->sent, site->sent);
	}
}

/* If several statements may be the cause, we blame the last of them. */
static void
report_one(Deploy *deploy, const Migration *migration, const List *sites,
		   const Observed *observed)
{
	const ObservedKind *kind = observed->kind;
	Site *blamed = NULL;

	foreach_ptr (Site, site, sites)
	{
		if (!bms_is_member(site->statement_line, observed->lines))
			continue;
		if (add_evidence(site, kind->predictions, observed->message))
			return;
		if (blamed == NULL || site->statement_line > blamed->statement_line)
			blamed = site;
	}
	if (kind->rule == NO_RULE ||
		(kind->is_contract && migration->script.phase == PHASE_CONTRACT))
		return;

	if (blamed == NULL)
		blamed =
			site_at(deploy, migration,
					(Place){Max(bms_next_member(observed->lines, -1), 1), 1});
	show_whole_line(sites, blamed);
	if (!add_evidence(blamed, RULE_BIT(kind->rule), observed->message))
		report(deploy, blamed, kind->rule, NULL, "%s", observed->message);
}

void
observed_report(Deploy *deploy, const Migration *migration)
{
	List *sites = NIL;

	foreach_ptr (Site, site, migration->observed ? deploy->sites : NIL)
		if (site->migration == migration)
			sites = lappend(sites, site);

	/*
	 * The order of the kinds decides which of a finding's sentences comes
	 * first.
	 */
	for (int i = 0; i < lengthof(kinds); i++)
		foreach_ptr (const Observed, observed, migration->observed)
		{
			CHECK_FOR_INTERRUPTS();
			if (observed->kind == &kinds[i])
				report_one(deploy, migration, sites, observed);
		}
}
