/*
 * cycles.c
 *		The order in which to fill tables, and foreign keys that form a cycle.
 *
 * A key whose parent has no rows yet gets made-up values at first, which works
 * since keys are not checked.  Once every table is filled, we update it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "rehearsal/attempt.h"
#include "rehearsal/rows/cycles.h"

/* Which links may be postponed so that a table can be filled next */
typedef enum Leniency
{
	POSTPONE_NONE,
	POSTPONE_NULLABLE,
	POSTPONE_ANY
} Leniency;

typedef struct Relink
{
	const Sheet *sheet;
	const ParentLink *link;
	SheetRow *row;
	const SheetRow *parent; /* NULL to refer to nothing */
} Relink;

static bool
may_come_next(const Sheet *sheet, Leniency leniency)
{
	foreach_ptr (const ParentLink, link, sheet->links)
		if (link->parent != sheet && !link->parent->is_placed &&
			leniency < (link->not_null ? POSTPONE_ANY : POSTPONE_NULLABLE))
			return false;
	return !sheet->is_placed;
}

List *
cycles_break(const List *sheets)
{
	List *sorted = NIL;
	Leniency leniency = POSTPONE_NONE;

	while (list_length(sorted) < list_length(sheets))
	{
		int before = list_length(sorted);

		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Sheet, sheet, sheets)
		{
			if (!may_come_next(sheet, leniency))
				continue;
			foreach_ptr (ParentLink, link, sheet->links)
				link->postponed = !link->parent->is_placed;
			sheet->is_placed = true;
			sorted = lappend(sorted, sheet);
			leniency = POSTPONE_NONE;
		}
		if (list_length(sorted) == before)
			leniency++;
	}
	return sorted;
}

/* Does another foreign key, of any table, depend on this column's value? */
static bool
is_fixed(const Relink *relink, int column, const List *sheets)
{
	foreach_ptr (const Sheet, sheet, sheets)
		foreach_ptr (const ParentLink, link, sheet->links)
			for (int i = 0; i < link->count; i++)
			{
				if ((link->parent == relink->sheet &&
					 link->theirs[i] == column) ||
					(sheet == relink->sheet && link != relink->link &&
					 link->own[i] == column))
					return true;
			}
	return false;
}

static void
update_row(void *command)
{
	SPI_execute(command, false, 0);
}

/* Try to point a row at a parent, changing no column that is fixed. */
static bool
try_relink(const Relink *relink, const Bitmapset *fixed)
{
	const ParentLink *link = relink->link;
	const Sheet *sheet = relink->sheet;
	StringInfoData changes;

	initStringInfo(&changes);
	for (int i = 0; i < link->count; i++)
	{
		const SheetColumn *column = &sheet->columns[link->own[i]];
		const char *value =
			relink->parent ? relink->parent->values[link->theirs[i]] : NULL;

		if (value == NULL && relink->parent != NULL)
			return false;
		if (bms_is_member(i, fixed) && value != NULL &&
			strcmp(value, relink->row->values[link->own[i]]) != 0)
			return false;
		if (column->name != NULL &&
			(value != NULL || !(column->not_null || bms_is_member(i, fixed))))
			appendStringInfo(&changes, "%s%s = %s", changes.len > 0 ? ", " : "",
							 quote_identifier(column->name),
							 value ? quote_literal_cstr(value) : "NULL");
	}
	if (attempt(
			update_row,
			psprintf("UPDATE %s SET %s WHERE %s RETURNING tableoid, ctid, *",
					 sheet->qualified_name, changes.data, relink->row->place),
			true) != NULL)
		return false;
	*relink->row = *sheet_read_row(sheet, 0);
	return true;
}

/*
 * List the parents to try for a scenario's row, with NULL for none.  Within one
 * table we prefer earlier rows, so that they form a tree and not a loop.
 */
static List *
parents_to_try(const Relink *relink, const Scenario *own, const List *scenarios)
{
	const Sheet *parent = relink->link->parent;
	List *rows = NIL;

	foreach_ptr (const Scenario, scenario, scenarios)
	{
		SheetRow *row = parent->rows[scenario->number];

		if (row == NULL || scenario->purpose >= PURPOSE_SPARE)
			continue;
		if (parent != relink->sheet)
			rows = scenario == own ? lcons(row, rows) : lappend(rows, row);
		else if (scenario->number < own->number)
			rows = lcons(row, rows);
	}
	rows = lappend(list_concat(rows, parent->existing), NULL);
	return parent == relink->sheet ? lappend(rows, relink->row) : rows;
}

static bool
needs_parent(const SheetRow *row, const ParentLink *link)
{
	for (int i = 0; row != NULL && i < link->count; i++)
	{
		if (row->values[link->own[i]] == NULL)
			return false;
	}
	return row != NULL && row->place != NULL;
}

bool
cycles_close(Sheet *sheet, const ParentLink *link, const List *sheets,
			 const List *scenarios)
{
	Relink relink = {sheet, link};
	Bitmapset *fixed = NULL;

	for (int i = 0; i < link->count; i++)
	{
		if (is_fixed(&relink, link->own[i], sheets))
			fixed = bms_add_member(fixed, i);
	}
	foreach_ptr (const Scenario, scenario, scenarios)
	{
		ListCell *cell;

		relink.row = sheet->rows[scenario->number];
		if (!needs_parent(relink.row, link))
			continue;
		foreach (cell, parents_to_try(&relink, scenario, scenarios))
		{
			relink.parent = lfirst(cell);
			if (try_relink(&relink, fixed))
				break;
		}
		if (cell == NULL)
			return false;
	}
	return true;
}
