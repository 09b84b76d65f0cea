/*
 * row.c
 *		Searching for a row that a table accepts.
 *
 * We do not solve the constraints.  We insert the row that the scenario wishes
 * for, and if the server refuses it, we draw new values for the columns of the
 * constraint that it names.  The draws are pseudo-random, from a seed that
 * depends only on the table's name and the scenario.
 *
 * Triggers do not fire, and so nor do the checks of foreign keys.  Those hold
 * because their values are always copied from a row of the parent.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "rehearsal/attempt.h"
#include "rehearsal/rows/row.h"
#include "rehearsal/rows/values.h"

/* We try hard for a table's first row, which then shows the way for others. */
#define FIRST_ROW_ATTEMPTS 300
#define MATCH_ATTEMPTS                                                         \
	100 /* for a row that a statement needs, against a check */
#define OTHER_ROW_ATTEMPTS 16

/*
 * Tidy rows have keys from here on, which a migration's own rows seldom have.
 */
#define TIDY_KEYS 500

typedef struct RowSearch
{
	Sheet *sheet;
	const Scenario *scenario;
	const List *scenarios;
	uint32 random;

	Bitmapset *stale; /* the columns that need a value */
	Bitmapset *nulls; /* those that are to be null, whatever they wish for */
	int *draws;		  /* how many values each column has had */
	const char **values;
	int column; /* the one being read, or -1 while the server has the row */
	SheetRow *row;
} RowSearch;

static int
draw(RowSearch *search, int count)
{
	search->random = murmurhash32(search->random + 1);
	return (int) (search->random % count);
}

static bool
is_tidy(const RowSearch *search)
{
	return search->sheet->filling >= FILLING_TIDY ||
		   search->scenario->purpose == PURPOSE_SAMPLE;
}

/*
 * List the migration's hints for a column.  A tidy row must also meet those on
 * which any statement would fail.
 */
static List *
wished_for(const RowSearch *search, int column)
{
	List *hints = NIL;

	foreach_ptr (const Scenario, scenario, search->scenarios)
		foreach_ptr (Hint, hint, scenario->hints)
		{
			if (hint->kind >= HINT_REFERENCE ||
				(hint->kind == HINT_NULL && hint->path == NIL &&
				 is_tidy(search)) ||
				!sheet_has_hint(search->sheet, column, hint))
				continue;
			if (scenario == search->scenario)
				hints = lcons(hint, hints);
			else if (hint->required && is_tidy(search))
				hints = lappend(hints, hint);
		}
	return hints;
}

/* Does the migration store constants of its own in a column? */
static bool
is_stored(const RowSearch *search, int column)
{
	foreach_ptr (const Scenario, scenario, search->scenarios)
		foreach_ptr (const Hint, hint, scenario->hints)
			if (hint->kind == HINT_REFERENCE &&
				sheet_has_hint(search->sheet, column, hint))
				return true;
	return false;
}

/*
 * Does a statement pick rows by a column's value, or by a lower bound on it,
 * and by another column too?  No other row of ours may then take that value.
 */
static bool
is_picked(const RowSearch *search, int column)
{
	foreach_ptr (const Scenario, scenario, search->scenarios)
	{
		bool by_column = false;
		bool by_other = false;

		foreach_ptr (const Hint, hint, scenario->hints)
		{
			if (sheet_has_hint(search->sheet, column, hint))
				by_column |=
					hint->kind == HINT_EQUAL || hint->kind == HINT_ABOVE;
			else
				by_other |= hint->kind < HINT_REFERENCE;
		}
		if (by_column && by_other)
			return true;
	}
	return false;
}

static bool
wishes_null(const RowSearch *search, int column)
{
	const List *hints = wished_for(search, column);
	const Hint *hint = hints ? linitial(hints) : NULL;

	if (search->sheet->columns[column].not_null ||
		search->sheet->columns[column].shuns_null || is_tidy(search))
		return false;
	return search->scenario->purpose == PURPOSE_NULLS ||
		   (hint != NULL && hint->kind == HINT_NULL && hint->path == NIL);
}

/*
 * Return a column's first value.  A key, or a column that is joined, depends
 * only on the scenario, so that it is equal in all tables.  Other columns
 * differ, so that copying one to another changes something.
 */
static const char *
first_value(const RowSearch *search, int index)
{
	const SheetColumn *column = &search->sheet->columns[index];
	const Scenario *scenario = search->scenario;
	Wish wish = {column->name, scenario->number, NULL,
				 wished_for(search, index)};

	if (wishes_null(search, index))
		return NULL;
	if (wish.hints != NIL)
		wish.hint = linitial(wish.hints);

	if (scenario->purpose == PURPOSE_DUPLICATE && !column->is_key)
		wish.variant = 0;
	if (wish.hint != NULL && wish.hint->kind == HINT_JOINED)
		wish = (Wish){NULL, wish.variant};
	else if (!column->is_key)
		wish.variant += index;
	if (column->is_key)
		wish.variant += list_length(search->sheet->existing);
	if (column->is_key &&
		(is_tidy(search) || is_stored(search, index) ||
		 (scenario->hints == NIL && is_picked(search, index))))
		wish.variant += TIDY_KEYS;

	/* A value next to one bound is likely to be within any other. */
	if (wish.hint != NULL &&
		(wish.hint->kind == HINT_ABOVE || wish.hint->kind == HINT_BELOW))
		wish.variant = 0;
	if (wish.hint == NULL && column->hints != NIL)
	{
		wish.hints = column->hints;
		wish.hint =
			list_nth(wish.hints, scenario->number % list_length(wish.hints));
	}
	return value_for(column->type, column->typmod, wish);
}

/* Return any value that the column's constraints might accept. */
static const char *
other_value(RowSearch *search, int index)
{
	const SheetColumn *column = &search->sheet->columns[index];
	const SheetRow *first = search->sheet->first;
	Wish wish = {column->name,
				 draw(search, draw(search, 2) ? 4 : FIRST_ODD_VARIANT)};

	/* The migration's hint gets one more try. */
	if (search->draws[index] == 1 &&
		(wish.hints = wished_for(search, index)) != NIL)
	{
		wish.hint = linitial(wish.hints);
		wish.variant = 1 + draw(search, 4);
		if (column->is_key && wish.hint->kind == HINT_ABOVE)
			wish.variant =
				search->scenario->number + list_length(search->sheet->existing);
		if (wish.hint->kind != HINT_EQUAL && wish.hint->kind != HINT_NULL)
			return value_for(column->type, column->typmod, wish);
	}

	wish.hints = column->hints;
	wish.hint = NULL;

	if (first != NULL && first->values[index] != NULL && !column->is_key &&
		search->draws[index] > 1 && draw(search, 2) == 0)
		return first->values[index];
	if (wish.hints != NIL && draw(search, 4) > 0)
		wish.hint = list_nth(wish.hints, draw(search, list_length(wish.hints)));
	else if (draw(search, 2) == 0)
		wish.variant = FIRST_ODD_VARIANT + draw(search, 20 * FIRST_ODD_VARIANT);
	return value_for(column->type, column->typmod, wish);
}

/*
 * List the parent's rows that a row may refer to, the best first.  The best is
 * that of its own scenario.
 */
static List *
parent_rows(const RowSearch *search, const Sheet *parent)
{
	RowPurpose purpose = search->scenario->purpose;
	List *rows = NIL;

	foreach_ptr (const Scenario, scenario, search->scenarios)
	{
		SheetRow *row = parent->rows[scenario->number];
		bool is_best = scenario == search->scenario;

		if (purpose == PURPOSE_SAMPLE)
			is_best = scenario->purpose == PURPOSE_CHILDLESS;
		else if (purpose == PURPOSE_DUPLICATE)
			is_best = scenario->number == 0;
		if (row != NULL && (scenario->purpose < PURPOSE_CHILDLESS ||
							(is_best && purpose == PURPOSE_SAMPLE)))
			rows = is_best ? lcons(row, rows) : lappend(rows, row);
	}
	return purpose == PURPOSE_CHILDLESS
			   ? list_concat_copy(parent->existing, rows)
			   : list_concat(rows, parent->existing);
}

/* Does a parent's row agree with the columns that other keys have settled? */
static bool
suits(const RowSearch *search, const ParentLink *link, const SheetRow *parent,
	  const Bitmapset *settled)
{
	for (int i = 0; i < link->count; i++)
	{
		const char *own = search->values[link->own[i]];
		const char *theirs = parent->values[link->theirs[i]];

		if (theirs == NULL || (bms_is_member(link->own[i], settled) &&
							   (own == NULL || strcmp(own, theirs) != 0)))
			return false;
	}
	return true;
}

/* If rows are to be distinct, does one of ours already refer to this parent? */
static bool
is_taken(const RowSearch *search, const ParentLink *link,
		 const SheetRow *parent)
{
	const Sheet *sheet = search->sheet;

	if (sheet->filling == FILLING_VARIED ||
		search->scenario->purpose == PURPOSE_SAMPLE)
		return false;
	for (int i = 0; i < search->scenario->number; i++)
	{
		const char *own =
			sheet->rows[i] ? sheet->rows[i]->values[link->own[link->count - 1]]
						   : NULL;

		if (own != NULL &&
			strcmp(own, parent->values[link->theirs[link->count - 1]]) == 0)
			return true;
	}
	return false;
}

/*
 * If rows are to be distinct, each has only one of its optional parents: the
 * one that a statement joins, or else each in turn.  A table that has several
 * often belongs to one or another, with no constraint to say so.
 */
static bool
is_passed_over(const RowSearch *search, const ParentLink *link)
{
	List *optional = NIL;
	List *joined = NIL;

	if (search->sheet->filling != FILLING_DISTINCT || is_tidy(search) ||
		link->not_null || search->sheet->columns[link->own[0]].shuns_null)
		return false;
	foreach_ptr (ParentLink, each, search->sheet->links)
	{
		if (!each->not_null)
			optional = lappend(optional, each);
		if (!each->not_null && wished_for(search, each->own[0]) != NIL)
			joined = lappend(joined, each);
	}
	optional = joined ? joined : optional;
	return link !=
		   list_nth(optional, search->scenario->number % list_length(optional));
}

/*
 * Is a parent the one that the scenario's statement stores in a foreign key?
 * The statement changes nothing in a row that refers to it already.
 */
static bool
is_stored_parent(const RowSearch *search, const ParentLink *link,
				 const SheetRow *parent)
{
	foreach_ptr (const Hint, hint, search->scenario->hints)
		if (hint->kind == HINT_REFERENCE &&
			sheet_has_hint(search->sheet, link->own[0], hint) &&
			strcmp(hint->text, parent->values[link->theirs[0]]) == 0)
			return wished_for(search, link->own[0]) == NIL;
	return false;
}

/* Give a foreign key its values.  "settled" has the columns of those before. */
static void
choose_parent(RowSearch *search, const ParentLink *link,
			  const Bitmapset *settled)
{
	const SheetRow *chosen = NULL;
	List *suitable = NIL;
	bool wants_null = is_passed_over(search, link);
	int draws = 0;

	for (int i = 0; i < link->count; i++)
	{
		draws = Max(draws, search->draws[link->own[i]]);
		wants_null |= wishes_null(search, link->own[i]);
	}
	foreach_ptr (SheetRow, row, parent_rows(search, link->parent))
		if (suits(search, link, row, settled) && !is_taken(search, link, row))
			suitable = lappend(suitable, row);
	if (list_length(suitable) > 1 &&
		is_stored_parent(search, link, linitial(suitable)))
		suitable = list_delete_first(suitable);

	if (draws > 0)
		wants_null = false;
	for (int i = 0; i < link->count; i++)
		wants_null |= bms_is_member(link->own[i], search->nulls);
	if (suitable != NIL && !wants_null)
		chosen = list_nth(suitable,
						  draws > 0 ? draw(search, list_length(suitable)) : 0);

	for (int i = 0; i < link->count; i++)
	{
		int column = link->own[i];

		if (chosen != NULL)
			search->values[column] = chosen->values[link->theirs[i]];
		else if (!search->sheet->columns[column].not_null)
			search->values[column] = NULL;
	}
	if (chosen == NULL && link->not_null)
		ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
				errmsg("it needs a row of %s", link->parent->qualified_name));
}

static void
choose_values(RowSearch *search)
{
	const Sheet *sheet = search->sheet;
	Bitmapset *settled = NULL;

	for (int i = -1; (i = bms_next_member(search->stale, i)) >= 0;)
	{
		search->column = i;
		if (bms_is_member(i, search->nulls))
			search->values[i] = NULL;
		else if (sheet->columns[i].name != NULL)
			search->values[i] = search->draws[i] == 0 ? first_value(search, i)
													  : other_value(search, i);
	}
	search->column = -1;

	foreach_ptr (const ParentLink, link, sheet->links)
	{
		Bitmapset *own = NULL;

		if (link->postponed)
			continue;
		for (int i = 0; i < link->count; i++)
			own = bms_add_member(own, link->own[i]);
		if (bms_overlap(own, search->stale))
		{
			choose_parent(search, link, settled);
			search->stale = bms_add_members(search->stale, own);
		}
		settled = bms_add_members(settled, own);
	}
}

static void
insert_row(void *arg)
{
	RowSearch *search = arg;
	const Sheet *sheet = search->sheet;
	Datum *datums = palloc0(sheet->width * sizeof(Datum));
	char *nulls = palloc(sheet->width);

	choose_values(search);
	search->stale = NULL;
	for (int i = 0; i < sheet->width; i++)
	{
		const SheetColumn *column = &sheet->columns[i];

		nulls[i] = search->values[i] ? ' ' : 'n';
		if (column->name == NULL)
			continue;
		search->column = i;
		datums[i] =
			value_parse(column->type, column->typmod, search->values[i]);
	}
	search->column = -1;
	SPI_execute_plan(sheet->insert, datums, nulls, false, 0);
	if (SPI_processed == 1)
		search->row = sheet_read_row(sheet, 0);
}

/*
 * Choose which of some columns are to be null.  A check on several often wants
 * just one or two of them set, which a coin for each would seldom give.
 */
static void
draw_nulls(RowSearch *search, const Bitmapset *columns)
{
	List *optional = NIL;
	int set;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
	{
		search->nulls = bms_del_member(search->nulls, i);
		if (!search->sheet->columns[i].not_null && search->draws[i] > 1)
			optional = lappend_int(optional, i);
	}
	set = draw(search, 3) ? draw(search, 3)
						  : draw(search, list_length(optional) + 1);
	while (list_length(optional) > set)
	{
		int chosen = draw(search, list_length(optional));

		search->nulls =
			bms_add_member(search->nulls, list_nth_int(optional, chosen));
		optional = list_delete_nth_cell(optional, chosen);
	}
}

/*
 * Mark the columns that a refusal blames, or any if it blames none.  For the
 * first attempts we spare those that the migration has a wish for.
 */
static void
note_refusal(RowSearch *search, const ErrorData *error, bool keeps_wishes)
{
	const Sheet *sheet = search->sheet;
	Bitmapset *blamed = search->column >= 0
							? bms_make_singleton(search->column)
							: sheet_columns_at_fault(sheet, error);
	Bitmapset *redrawn = NULL;

	if (blamed == NULL)
		blamed = bms_add_range(NULL, 0, sheet->width - 1);
	for (int i = -1; keeps_wishes && (i = bms_next_member(blamed, i)) >= 0;)
	{
		if (wished_for(search, i) == NIL)
			redrawn = bms_add_member(redrawn, i);
	}
	if (redrawn == NULL)
		redrawn = blamed;

	for (int i = -1; (i = bms_next_member(redrawn, i)) >= 0;)
		search->draws[i]++;
	search->stale = bms_add_members(search->stale, redrawn);
	draw_nulls(search, redrawn);
}

SheetRow *
row_make(Sheet *sheet, const Scenario *scenario, const List *scenarios)
{
	int limit = sheet->problem == NULL && sheet->first == NULL
					? FIRST_ROW_ATTEMPTS
				: scenario->purpose == PURPOSE_MATCH ? MATCH_ATTEMPTS
													 : OTHER_ROW_ATTEMPTS;
	RowSearch search = {.sheet = sheet,
						.scenario = scenario,
						.scenarios = scenarios,
						.random = string_hash(sheet->name, NAMEDATALEN) +
								  scenario->number,
						.stale = bms_add_range(NULL, 0, sheet->width - 1),
						.draws = palloc0(sheet->width * sizeof(int)),
						.values = palloc0(sheet->width * sizeof(char *))};

	if (sheet->insert == NULL)
		sheet_prepare_insert(sheet);
	for (int count = 0; search.row == NULL && count < limit; count++)
	{
		ErrorData *error =
			attempt(insert_row, &search, scenario->purpose != PURPOSE_SAMPLE);

		if (error == NULL)
			continue;
		sheet->problem = error->message;
		if (error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION ||
			(error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION &&
			 sheet->first != NULL))
			limit = Min(limit, OTHER_ROW_ATTEMPTS);
		note_refusal(&search, error, count < limit * 3 / 4);
	}
	return search.row;
}
