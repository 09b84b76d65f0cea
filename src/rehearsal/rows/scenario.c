/*
 * scenario.c
 *		Deciding how many rows each table gets, and what each is for.
 */
#include "postgres.h"

#include "rehearsal/rows/scenario.h"

/* The most rows that we make for one statement, and for all together */
#define MOST_EACH 6
#define MOST_MATCHES 48

static List *
add_scenario(List *scenarios, RowPurpose purpose, List *hints)
{
	Scenario *scenario = palloc(sizeof(Scenario));

	*scenario = (Scenario){list_length(scenarios), purpose, hints};
	return lappend(scenarios, scenario);
}

/* Can a row meet only one of two hints? */
static bool
are_rivals(const Hint *a, const Hint *b)
{
	if (strcmp(a->column, b->column) != 0 ||
		(a->table && b->table && strcmp(a->table, b->table) != 0) ||
		a->kind == HINT_PRESENT || b->kind == HINT_PRESENT ||
		(a->kind >= HINT_REFERENCE) != (b->kind >= HINT_REFERENCE) ||
		list_length(a->path) != list_length(b->path))
		return false;
	for (int i = 0; i < list_length(a->path); i++)
	{
		if (strcmp(list_nth(a->path, i), list_nth(b->path, i)) != 0)
			return false;
	}
	return true;
}

static bool
are_alike(const Hint *a, const Hint *b)
{
	return a->kind == b->kind &&
		   strcmp(a->text ? a->text : "", b->text ? b->text : "") == 0;
}

/* Group a statement's hints, so that those in each List are rivals. */
static List *
group_rivals(const List *hints)
{
	List *groups = NIL;

	foreach_ptr (Hint, hint, hints)
	{
		ListCell *group;
		bool is_new = !hint->negated;

		foreach (group, groups)
			if (are_rivals(linitial(lfirst(group)), hint))
				break;
		foreach_ptr (const Hint, rival, group ? lfirst(group) : NIL)
			is_new &= !are_alike(rival, hint);

		if (is_new && group != NULL)
			lfirst(group) = lappend(lfirst(group), hint);
		else if (is_new)
			groups = lappend(groups, list_make1(hint));
	}
	return groups;
}

/*
 * Return the hints for a statement's Nth row, which has the Nth of each group
 * of rivals.  Returns NIL if earlier rows have had them all.
 */
static List *
hints_for_round(const List *groups, int round)
{
	List *hints = NIL;
	bool any_new = false;

	foreach_ptr (const List, rivals, groups)
	{
		hints = lappend(hints, list_nth(rivals, round % rivals->length));
		any_new |= round < list_length(rivals);
	}
	return any_new ? hints : NIL;
}

List *
scenarios_for(const List *statements)
{
	List *scenarios = NIL;
	List *all_groups = NIL;
	List *misses = NIL;

	foreach_ptr (const List, hints, hints_of_statements(statements))
	{
		all_groups = lappend(all_groups, group_rivals(hints));
		foreach_ptr (Hint, hint, hints)
			if (hint->negated)
				misses = lappend(misses, hint);
	}

	scenarios = add_scenario(scenarios, PURPOSE_PLAIN, NIL);
	scenarios = add_scenario(scenarios, PURPOSE_DUPLICATE, NIL);
	scenarios = add_scenario(scenarios, PURPOSE_NULLS, NIL);
	if (misses != NIL)
		scenarios = add_scenario(scenarios, PURPOSE_PLAIN, misses);

	/* Every statement gets its first row before any gets a second. */
	for (int round = 0; round < MOST_EACH; round++)
	{
		foreach_ptr (const List, groups, all_groups)
		{
			List *hints = hints_for_round(groups, round);

			if (hints != NIL && list_length(scenarios) < MOST_MATCHES)
				scenarios = add_scenario(scenarios, PURPOSE_MATCH, hints);
		}
	}
	scenarios = add_scenario(scenarios, PURPOSE_CHILDLESS, NIL);
	scenarios = add_scenario(scenarios, PURPOSE_SPARE, NIL);
	return add_scenario(scenarios, PURPOSE_SAMPLE, NIL);
}
