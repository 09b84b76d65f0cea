/*
 * suppress.c
 *		Choosing which findings to show.
 *
 * A finding is hidden if a more specific one is at the same site, or if the
 * user has ignored or excluded its rule.  An ignored finding still hides the
 * less specific ones, so that silencing it does not bring out another about the
 * same thing.  Of the findings that are left, those with one cause are folded
 * into the first.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/engine/observed.h"
#include "lint/engine/suppress.h"

/*
 * A syntax error cannot be silenced, since no rule has checked the statement.
 */
#define ALWAYS_SHOWN RULE_BIT(RULE_SYNTAX_ERROR)

/*
 * An ignore of these rules is never reported as unused.  Whether they fire
 * depends on the revision compared with, and not only on the file's text.
 */
#define NEVER_STALE                                                            \
	(RULE_BIT(RULE_EDITED_MIGRATION) | RULE_BIT(RULE_WILL_NOT_RUN) |           \
	 RULE_BIT(RULE_UNUSED_IGNORE))

/* A rule hides the later rules of its own hazard, and also these. */
static const RuleSet also_hides[RULE_COUNT] = {
	[RULE_SWAPPED_MAPPING] =
		RULE_BIT(RULE_RENAME_OBJECT) | RULE_BIT(RULE_REPEATED_UPDATE),
	[RULE_CONCURRENTLY_IN_TRANSACTION] = RULE_BIT(RULE_WORK_UNDER_LOCK),
	[RULE_DROP_COLUMN] = RULE_BIT(RULE_NO_RECOVERY_PATH),
	[RULE_DROP_TABLE] = RULE_BIT(RULE_NO_RECOVERY_PATH),
	[RULE_DROP_OBJECT] = RULE_BIT(RULE_NO_RECOVERY_PATH),
};

/*
 * Return the rules that a finding hides.  An observation is a finding only if
 * no detector has said the same, so neither kind hides the other.  Each loss
 * that was observed is a different one, and so hides nothing.
 */
static RuleSet
rules_hidden_by(const Finding *finding)
{
	const char *hazard = lint_rules[finding->rule].hazard;
	RuleSet hidden = also_hides[finding->rule];

	if ((finding->is_doubtful && finding->evidence == NIL) ||
		(finding->is_observed && strcmp(hazard, "integrity") == 0))
		return 0;
	for (RuleId later = finding->rule + 1; later < RULE_COUNT; later++)
	{
		if (strcmp(lint_rules[later].hazard, hazard) == 0)
			hidden |= RULE_BIT(later);
	}
	return hidden;
}

/*
 * Mark as used each Ignore that names a rule which fired.  Returns all the
 * rules that the Ignores name.
 */
static RuleSet
use_ignores(List *ignores, RuleSet fired)
{
	RuleSet ignored = 0;

	/* A statement that did not parse might have broken any rule. */
	if (fired & RULE_BIT(RULE_SYNTAX_ERROR))
		fired = ~(RuleSet) 0;

	foreach_ptr (Ignore, ignore, ignores)
	{
		RuleSet named = rules_named(ignore->rule);

		ignore->used |= (named & fired & ~ALWAYS_SHOWN) != 0;
		ignored |= named;
	}
	return ignored;
}

void
ignores_excuse(Migration *migration, const Step *step)
{
	RuleSet possible;

	if (migration->was_run || migration->script.ignores == NIL)
		return;
	possible = observed_possible(step);
	migration->unobserved |= possible;
	use_ignores(step->source->ignores, possible);
}

/*
 * Set "shown" in each finding of a site.  Returns the rules that fired there.
 */
static RuleSet
suppress_at_site(Site *site, RuleSet excluded)
{
	RuleSet fired = 0;
	RuleSet quiet = excluded | site->migration->ignored;
	RuleSet shown = 0;
	RuleSet hidden[2] = {0}; /* by is_observed */

	foreach_ptr (const Finding, finding, site->findings)
	{
		if (finding->withdrawn || (fired & RULE_BIT(finding->rule)))
			continue;
		fired |= RULE_BIT(finding->rule);
		hidden[finding->is_observed] |= rules_hidden_by(finding);
	}

	quiet |= use_ignores(site->ignores, fired);
	foreach_ptr (Finding, finding, site->findings)
	{
		RuleSet rule = RULE_BIT(finding->rule);

		finding->shown =
			!finding->withdrawn &&
			!(rule & (shown | ((quiet | hidden[finding->is_observed]) &
							   ~ALWAYS_SHOWN)));
		if (finding->shown)
			shown |= rule;
	}
	return fired;
}

/* Fold each finding into an earlier one of the same rule and cause. */
static void
fold_by_cause(const List *sites)
{
	Finding *first[2][RULE_COUNT] = {{NULL}}; /* by is_observed, and by rule */
	const Migration *migration = NULL;

	foreach_ptr (const Site, site, sites)
	{
		if (site->migration != migration)
			memset(first, 0, sizeof(first));
		migration = site->migration;

		foreach_ptr (Finding, finding, site->findings)
		{
			Finding *earlier = first[finding->is_observed][finding->rule];

			if (!finding->shown || finding->cause == 0)
				continue;
			finding->shown = earlier == NULL ||
							 earlier->cause != finding->cause ||
							 earlier->is_minor > finding->is_minor;
			if (finding->shown)
				first[finding->is_observed][finding->rule] = finding;
			else
				earlier->more_lines =
					lappend_int(earlier->more_lines, site->place.line);
		}
	}
}

static Finding *
report_unused(Deploy *deploy, const Migration *migration, const Ignore *ignore)
{
	Site *site = site_at(deploy, migration, ignore->place);
	RuleSet named = rules_named(ignore->rule);

	if (named == 0)
		return report(
			deploy, site, RULE_UNUSED_IGNORE,
			"-- Correct the name. The view idemkey.lint_rules lists the rules.",
			"There is no rule \"%s\", so this silences nothing.", ignore->rule);
	if (named == ALWAYS_SHOWN)
		return report(deploy, site, RULE_UNUSED_IGNORE,
					  "-- Remove it from the comment.",
					  "A syntax error cannot be ignored.");
	return report(deploy, site, RULE_UNUSED_IGNORE,
				  "-- Remove it from the comment, or move the comment to the "
				  "statement that it is meant for.",
				  "Nothing that this comment covers breaks \"%s\".",
				  ignore->rule);
}

/* Does an ignore silence nothing, though one of its rules could have fired? */
static bool
is_stale(const Ignore *ignore, RuleSet excluded)
{
	RuleSet named = rules_named(ignore->rule);

	return !ignore->used &&
		   (named == 0 || (named & ~(excluded | NEVER_STALE)) != 0);
}

/* Find the lines whose directives also ignore unused-ignore. */
static Bitmapset *
exempt_lines(List *ignores)
{
	Bitmapset *lines = NULL;

	for (int i = list_length(ignores) - 1; i >= 0; i--)
	{
		const Ignore *ignore = list_nth(ignores, i);

		if (strcmp(ignore->rule, lint_rules[RULE_UNUSED_IGNORE].name) == 0)
			lines = bms_add_member(lines, ignore->place.line);
	}
	return lines;
}

static void
report_stale_ignores(Deploy *deploy, const Migration *migration,
					 RuleSet excluded)
{
	Bitmapset *exempt = exempt_lines(migration->script.ignores);

	/* Only a run of the file can tell if these rules fire. */
	if (!migration->was_run)
		excluded |= OBSERVED_RULES;

	if ((excluded | migration->ignored) & RULE_BIT(RULE_UNUSED_IGNORE))
		return;

	foreach_ptr (const Ignore, ignore, migration->script.ignores)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_stale(ignore, excluded) &&
			!bms_is_member(ignore->place.line, exempt))
			report_unused(deploy, migration, ignore)->shown = true;
	}
}

/*
 * Decide which of a deploy's findings to show, and report unused ignores.
 * "migrations" must be all of the deploy's files, in order.
 */
void
findings_suppress(Deploy *deploy, List *migrations, RuleSet excluded)
{
	int first = ((Migration *) linitial(migrations))->position;
	const Migration *previous = NULL;
	RuleSet *fired = palloc0(list_length(migrations) * sizeof(RuleSet));

	foreach_ptr (Migration, migration, migrations)
	{
		migration->ignored |=
			use_ignores(migration->script.file_ignores, migration->unobserved);

		/* What a file ignores, it ignores in the down file that follows it. */
		if (migration->is_down && migration->observed != NIL &&
			previous != NULL)
			migration->ignored |=
				previous->ignored |
				use_ignores(previous->script.file_ignores, OBSERVED_RULES);
		previous = migration;
	}

	foreach_ptr (Site, site, deploy->sites)
	{
		CHECK_FOR_INTERRUPTS();
		fired[site->migration->position - first] |=
			suppress_at_site(site, excluded);
	}
	fold_by_cause(deploy->sites);

	foreach_ptr (const Migration, migration, migrations)
	{
		use_ignores(migration->script.file_ignores,
					fired[migration->position - first]);
		if (migration->linted)
			report_stale_ignores(deploy, migration, excluded);
	}
}
