/*
 * observed.c
 *		Turning what "idemkey check" has observed into findings.
 *
 * The command runs the migrations first, and sends what it saw with each file.
 * Reporting it here means that comments, options and formats treat it like any
 * other finding.  An observation that a detector has predicted becomes evidence
 * in that detector's finding, so that nothing is said twice.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/varlena.h"

#include "lint/engine/observed.h"
#include "lint/model/lookup.h"
#include "lint/query/clause.h"

#define MOST_STATEMENTS 3

/* The sets of rules in observations.def */
#define BIT(rule) RULE_BIT(RULE_##rule)
#define REPEATED_WRITES (BIT(REPEATED_UPDATE) | BIT(REPEATED_INSERT))
#define REPEATS (REPEATED_WRITES | BIT(SWAPPED_MAPPING))
#define COPIES (BIT(UNNAMED_OBJECT) | BIT(SWAPPED_MAPPING))
#define TWICE BIT(APPLIES_TWICE)
#define CRASHES (BIT(PARTIAL_RERUN) | BIT(UNNAMED_OBJECT))
#define INVALID BIT(INVALID_INDEX_KEPT)
#define REQUIREMENTS (BIT(REQUIRED_COLUMN) | BIT(MISSING_BACKFILL))
#define REMOVALS                                                               \
	(BIT(DROP_COLUMN) | BIT(DROP_TABLE) | BIT(DROP_OBJECT) |                   \
	 BIT(RENAME_COLUMN) | BIT(RENAME_TABLE) | BIT(RENAME_OBJECT))
#define REFUSALS                                                               \
	(BIT(SYNTAX_ERROR) | BIT(ENUM_VALUE_TOO_EARLY) |                           \
	 BIT(CONCURRENTLY_IN_TRANSACTION) | BIT(TRANSACTION_CONTROL))
#define NARROWINGS                                                             \
	(BIT(CHANGE_TYPE) | BIT(RENAME_OBJECT) | BIT(CHANGED_CASCADE))
#define REWRITES BIT(TABLE_REWRITE)
#define BUILDS BIT(BLOCKING_INDEX)
#define STALLS (REWRITES | BUILDS | BIT(CONSTRAINT_SCAN) | BIT(WORK_UNDER_LOCK))
#define LOSSES BIT(DATA_LOSS)
#define KEYS (BIT(DROP_CONSTRAINT) | BIT(CHANGED_CASCADE))
#define CASCADES BIT(DROP_CASCADE)
#define DEPENDENTS BIT(BROKEN_DEPENDENT)
#define RESTARTS BIT(SEQUENCE_RESTART)

/* The flags in observations.def */
#define CONTRACTS 0x01	 /* it is what a contract file is for */
#define RECOVERABLE 0x02 /* a recovery comment excuses it, not a down file */
#define DOUBTFUL 0x04	 /* made-up values may be the cause, so it is low */
#define NO_EVIDENCE 0x08 /* it adds nothing to a prediction's message */
#define OVERRULES 0x10	 /* it makes the predictions about its subject low */
#define SIZED 0x20		 /* it is low if its subject is a small table */
#define ADDS 0x40  /* it is low if the runner can never run the file twice */
#define STOPS 0x80 /* it is low if the runner stops after any crash */
#define BLOCKS (SIZED | NO_EVIDENCE)

/* The Finding.cause of all the scans that were seen under a lock */
#define OBSERVED_SCANS (-1)

typedef struct ObservedKind
{
	const char *name;
	RuleSet predictions; /* the rules that say the same */
	RuleId rule;
	int flags;
} ObservedKind;

static const ObservedKind kinds[] = {
#define OBSERVATION(symbol, verdict, rule, predictions, flags)                 \
	{#symbol, predictions, RULE_##rule, flags},
#include "lint/engine/observations.def"
#undef OBSERVATION
};

typedef struct Observed
{
	const ObservedKind *kind;
	const char *message;
	const char *subject; /* may be NULL */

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
			else if (field_is(member, "subject"))
				observed->subject = field_string(member);
			else if (field_is(member, "lines"))
				observed->lines = read_lines(member);
		}
		if (observed->kind == NULL || observed->message == NULL)
			field_invalid(element, "an object with a kind and a message");
		all = lappend(all, observed);
	}
	return all;
}

/* Is it a finding of one of these rules, that has not been withdrawn? */
static bool
is_among(const Finding *finding, RuleSet rules)
{
	return !finding->withdrawn && (rules & RULE_BIT(finding->rule));
}

/* Add evidence to a site's findings of these rules.  False if it has none. */
static bool
add_evidence(const Site *site, RuleSet rules, const Observed *observed)
{
	bool found = false;

	foreach_ptr (Finding, finding, site->findings)
	{
		if (!is_among(finding, rules))
			continue;
		found = true;
		if (observed->kind->flags & DOUBTFUL)
			continue;
		if (!(observed->kind->flags & NO_EVIDENCE) ||
			(finding->is_observed && !(observed->kind->flags & SIZED)))
			finding->evidence = lappend(finding->evidence,
										unconstify(char *, observed->message));
	}
	return found;
}

/*
 * Lower a site's predictions that a write repeats, unless a crash bore them
 * out.
 */
static void
overrule(const Site *site, const Observed *observed)
{
	foreach_ptr (Finding, finding, site->findings)
		if (is_among(finding, observed->kind->predictions) &&
			finding->evidence == NIL && finding->written != NULL &&
			observed->subject != NULL &&
			strcmp(finding->written, observed->subject) == 0)
		{
			finding->is_doubtful = true;
			finding->objection = observed->message;
		}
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

/* Is this the name, as in SQL, of a table that the user says is small? */
static bool
names_small_table(const Deploy *deploy, const char *name)
{
	List *parts;
	const Table *table;

	if (name == NULL || !SplitIdentifierString(pstrdup(name), '.', &parts) ||
		list_length(parts) != 2)
		return false;
	table = search_for(deploy->model, OBJECT_TABLE,
					   (QualifiedName){linitial(parts), lsecond(parts)});
	return table != NULL && kind_is_table(table->object.kind) &&
		   table_is_small(deploy, table);
}

/* Report an observation that no finding at its site has said. */
static void
report_new(Deploy *deploy, Site *site, const Observed *observed)
{
	const ObservedKind *kind = observed->kind;
	Finding *finding;

	/* That rule would say the same, and accept a down file for it. */
	foreach_ptr (Finding, other, site->findings)
		if (other->rule == RULE_NO_RECOVERY_PATH &&
			(kind->flags & (RECOVERABLE | DOUBTFUL)) == RECOVERABLE)
			other->withdrawn = true;

	finding = report(deploy, site, kind->rule, NULL, "%s", observed->message);
	finding->is_observed = true;
	finding->is_doubtful = (kind->flags & DOUBTFUL) != 0;
	finding->is_minor =
		(kind->flags & SIZED) && names_small_table(deploy, observed->subject);
	finding->is_minor |= (kind->flags & STOPS) &&
						 site->migration->script.runner->stops_after_crash;
	if (kind->flags & ADDS)
		lower_if_run_once(finding, site);
	if (kind->rule == RULE_WORK_UNDER_LOCK && !finding->is_doubtful)
		finding->cause = OBSERVED_SCANS;
}

/* Has the file declared that it does this? */
static bool
is_declared(const Script *script, int flags)
{
	return ((flags & CONTRACTS) && script->phase == PHASE_CONTRACT) ||
		   ((flags & RECOVERABLE) && script->recovery != NULL);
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
		if (kind->flags & OVERRULES)
			overrule(site, observed);
		else if (add_evidence(site, kind->predictions, observed))
			return;
		if (blamed == NULL || site->statement_line > blamed->statement_line)
			blamed = site;
	}

	if (kind->rule == RULE_NONE || is_declared(&migration->script, kind->flags))
		return;
	if (blamed == NULL)
		blamed =
			site_at(deploy, migration,
					(Place){Max(bms_next_member(observed->lines, -1), 1), 1});
	show_whole_line(sites, blamed);
	if (!add_evidence(blamed, RULE_BIT(kind->rule), observed))
		report_new(deploy, blamed, observed);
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

/* Does a statement call a function or a procedure, or run a block? */
static bool
runs_code(const Step *step)
{
	Node *tree = step->source->tree;

	return tree != NULL &&
		   (IsA(tree, DoStmt) || IsA(tree, CallStmt) ||
			(IsA(tree, SelectStmt) && clause_collect(tree, T_FuncCall) != NIL));
}

RuleSet
observed_possible(const Step *step)
{
	RuleSet rules =
		runs_code(step) ? STALLS | LOSSES | BIT(DROP_CONSTRAINT) : 0;

	foreach_ptr (const Change, change, step->changes)
	{
		if (change_writes_rows(change))
			rules |= STALLS | LOSSES;
		else if (change->kind == CHANGE_DROP || change->kind == CHANGE_RENAME)
			rules |= LOSSES | BIT(DROP_CONSTRAINT);
	}
	return rules;
}
