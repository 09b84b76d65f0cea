/*
 * fill.c
 *		Filling tables with made-up rows, for a rehearsal.
 *
 * The command declares this function in pg_temp, so it is no part of the
 * extension:
 *
 *	fill(tables oid[], fillings int[], statements text[], not_null text[],
 *		 affected oid[])
 *	RETURNS TABLE (relid oid, filled boolean, problem text, examples text)
 *
 * "tables" must include the parents of all foreign keys, and triggers must be
 * off.  "not_null" names columns that are to have no nulls, if that can be
 * helped.
 *
 * "problem" is null unless a table was to get rows and has none.  "examples" is
 * given for the "affected" tables.  It is JSON, with a row that old code could
 * insert ("sample"), and one that it could update or delete ("spare").
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "rehearsal/attempt.h"
#include "rehearsal/rows/cycles.h"
#include "rehearsal/rows/row.h"

PG_FUNCTION_INFO_V1(idemkey_fill);

/* With no conditions to meet, a table that has this many rows needs no more. */
#define ENOUGH_ROWS 5

typedef struct Filler
{
	List *scenarios;
	bool has_matches; /* is any of them PURPOSE_MATCH? */
	List *sheets;	  /* parents first */
} Filler;

/* Mark the table's columns that have these names as ones to keep from null. */
static void
forbid_nulls(Sheet *sheet, ArrayType *names)
{
	ArrayIterator iterator = array_create_iterator(names, 0, NULL);
	Datum name;
	bool is_null;

	while (array_iterate(iterator, &name, &is_null))
		for (int i = 0; i < sheet->width; i++)
		{
			SheetColumn *column = &sheet->columns[i];

			column->shuns_null |=
				column->name != NULL &&
				strcmp(column->name, TextDatumGetCString(name)) == 0;
		}
}

static bool
has_oid(ArrayType *oids, Oid wanted)
{
	ArrayIterator iterator = array_create_iterator(oids, 0, NULL);
	Datum oid;
	bool is_null;

	while (array_iterate(iterator, &oid, &is_null))
	{
		if (DatumGetObjectId(oid) == wanted)
			return true;
	}
	return false;
}

static bool
names_a_sheet(const Filler *filler, const char *name)
{
	foreach_ptr (const Sheet, sheet, filler->sheets)
		if (strcmp(sheet->name, name) == 0)
			return true;
	return false;
}

/*
 * Does a scenario ask for this value already?  Foreign keys may form a cycle.
 */
static bool
asks_for(const Scenario *scenario, const char *table, const char *column,
		 const char *text)
{
	foreach_ptr (const Hint, hint, scenario->hints)
		if (hint->kind == HINT_EQUAL && hint->table != NULL &&
			strcmp(hint->table, table) == 0 &&
			strcmp(hint->column, column) == 0 && strcmp(hint->text, text) == 0)
			return true;
	return false;
}

/* A foreign key can have a constant only if its parent's key has it too. */
static void
pass_to_parents(Scenario *scenario, const Sheet *sheet, const Hint *hint)
{
	foreach_ptr (const ParentLink, link, sheet->links)
		for (int i = 0; i < link->count; i++)
		{
			const char *key = link->parent->columns[link->theirs[i]].name;
			Hint *passed;

			if (link->postponed || key == NULL ||
				!sheet_has_hint(sheet, link->own[i], hint) ||
				asks_for(scenario, link->parent->name, key, hint->text))
				continue;
			passed = palloc(sizeof(Hint));
			*passed =
				(Hint){link->parent->name, key, NIL, HINT_EQUAL, hint->text};
			scenario->hints = lappend(scenario->hints, passed);
		}
}

/* Fit a scenario's hints to the tables that are being filled. */
static void
adapt_hints(const Filler *filler, Scenario *scenario)
{
	foreach_ptr (Hint, hint, scenario->hints)
	{
		/* The name may be a view's, or one that the migration gives. */
		if (hint->table != NULL && hint->kind < HINT_REFERENCE &&
			!names_a_sheet(filler, hint->table))
			hint->table = NULL;
		if (hint->kind == HINT_EQUAL || hint->kind == HINT_REFERENCE)
			foreach_ptr (const Sheet, sheet, filler->sheets)
				pass_to_parents(scenario, sheet, hint);
	}
}

/*
 * Does a row have the constants that a scenario wants of its table?  We then
 * use that row, since a look-up by name should not find two.
 */
static bool
already_matches(const Sheet *sheet, const SheetRow *row,
				const Scenario *scenario)
{
	bool matches = false;

	foreach_ptr (const Hint, hint, scenario->hints)
		for (int i = 0; i < sheet->width; i++)
		{
			if (hint->kind != HINT_EQUAL || !sheet_has_hint(sheet, i, hint))
				continue;
			if (row->values[i] == NULL ||
				strcmp(row->values[i], hint->text) != 0)
				return false;
			matches = true;
		}
	return matches;
}

/* Return a row that can serve for a scenario as it is, or NULL. */
static SheetRow *
matching_row(const Sheet *sheet, const Scenario *scenario)
{
	foreach_ptr (SheetRow, row, sheet->existing)
		if (already_matches(sheet, row, scenario))
			return row;
	for (int i = 0; i < scenario->number; i++)
	{
		if (sheet->rows[i] != NULL && list_length(scenario->hints) == 1 &&
			already_matches(sheet, sheet->rows[i], scenario))
			return sheet->rows[i];
	}
	return NULL;
}

/* Does a scenario want the table to have no row, as for NOT EXISTS? */
static bool
is_to_be_absent(const Sheet *sheet, const Scenario *scenario)
{
	foreach_ptr (const Hint, hint, scenario->hints)
		if (hint->kind == HINT_ABSENT && strcmp(hint->table, sheet->name) == 0)
			return true;
	return false;
}

/*
 * Does a table get a scenario's row?  A tidy table has only rows that may have
 * children.  A single row is one that meets some conditions, if there are any.
 */
static bool
is_wanted(const Filler *filler, const Sheet *sheet, const Scenario *scenario)
{
	RowPurpose purpose = scenario->purpose;

	if (purpose == PURPOSE_SAMPLE || is_to_be_absent(sheet, scenario))
		return false;
	if (!filler->has_matches && sheet->filling == FILLING_VARIED &&
		list_length(sheet->existing) >= ENOUGH_ROWS)
		return false;
	switch (sheet->filling)
	{
		case FILLING_VARIED:
			return true;
		case FILLING_DISTINCT:
			return purpose != PURPOSE_DUPLICATE;
		case FILLING_TIDY:
			return purpose == PURPOSE_PLAIN || purpose == PURPOSE_MATCH;
		case FILLING_SINGLE:
			return sheet->first == NULL &&
				   purpose ==
					   (filler->has_matches ? PURPOSE_MATCH : PURPOSE_PLAIN);
		case FILLING_NONE:
			break;
	}
	return false;
}

static void
fill_sheets(void *arg)
{
	const Filler *filler = arg;

	foreach_ptr (Sheet, sheet, filler->sheets)
		foreach_ptr (const Scenario, scenario, filler->scenarios)
		{
			SheetRow **row = &sheet->rows[scenario->number];

			if (!is_wanted(filler, sheet, scenario) ||
				(*row = matching_row(sheet, scenario)))
				continue;
			*row = row_make(sheet, scenario, filler->scenarios);
			if (sheet->first == NULL)
				sheet->first = *row;
		}

	foreach_ptr (Sheet, sheet, filler->sheets)
		foreach_ptr (const ParentLink, link, sheet->links)
		{
			if (!link->postponed ||
				cycles_close(sheet, link, filler->sheets, filler->scenarios))
				continue;
			sheet->filling = FILLING_NONE;
			sheet->problem =
				psprintf("it needs a row of %s", link->parent->qualified_name);
			ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
					errmsg_internal("%s", sheet->problem));
		}
}

/* Fill the tables.  If a cycle cannot be closed, start again without one. */
static void
fill(Filler *filler)
{
	ErrorData *error;

	while ((error = attempt(fill_sheets, filler, true)) != NULL)
	{
		if (error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION)
			ReThrowError(error);
		foreach_ptr (Sheet, sheet, filler->sheets)
		{
			memset(sheet->rows, 0,
				   list_length(filler->scenarios) * sizeof(SheetRow *));
			sheet->first = NULL;
		}
	}
}

static void
append_row(StringInfo json, const Sheet *sheet, const SheetRow *row)
{
	const char *comma = "";

	appendStringInfoString(json, row ? "{" : "null");
	for (int i = 0; row != NULL && i < sheet->width; i++)
	{
		if (row->values[i] == NULL)
			continue;
		appendStringInfo(json, "%s\"%d\":", comma, i + 1);
		escape_json(json, row->values[i]);
		comma = ",";
	}
	appendStringInfoString(json, row ? "}" : "");
}

/*
 * The rows are objects from attribute numbers to the values that are not null.
 */
static const char *
describe_examples(const Filler *filler, Sheet *sheet)
{
	const SheetRow *spare = sheet->existing ? llast(sheet->existing) : NULL;
	StringInfoData json;

	for (int i = 0; i < list_length(filler->scenarios); i++)
		spare = sheet->rows[i] ? sheet->rows[i] : spare;
	foreach_ptr (ParentLink, link, sheet->links)
		link->postponed = false;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"relid\":%u,\"spare\":", sheet->relid);
	append_row(&json, sheet, spare);
	appendStringInfoString(&json, ",\"sample\":");
	append_row(&json, sheet,
			   row_make(sheet, llast(filler->scenarios), filler->scenarios));
	appendStringInfoChar(&json, '}');
	return json.data;
}

static void
return_sheet(ReturnSetInfo *set, const Filler *filler, Sheet *sheet)
{
	bool is_unfilled = sheet->first == NULL && sheet->existing == NIL &&
					   sheet->problem != NULL;
	Datum problem = is_unfilled ? CStringGetTextDatum(sheet->problem) : 0;
	Datum values[] = {ObjectIdGetDatum(sheet->relid),
					  BoolGetDatum(sheet->first != NULL), problem,
					  sheet->is_affected ? CStringGetTextDatum(
											   describe_examples(filler, sheet))
										 : 0};
	bool nulls[lengthof(values)] = {false, false, !is_unfilled,
									!sheet->is_affected};

	tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

Datum
idemkey_fill(PG_FUNCTION_ARGS)
{
	ArrayIterator tables =
		array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	ArrayIterator fillings =
		array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
	ArrayIterator texts =
		array_create_iterator(PG_GETARG_ARRAYTYPE_P(2), 0, NULL);
	Datum item;
	Datum filling;
	bool is_null;
	List *statements = NIL;
	Filler filler = {0};

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	while (array_iterate(texts, &item, &is_null))
		statements = lappend(statements, TextDatumGetCString(item));
	filler.scenarios = scenarios_for(statements);

	while (array_iterate(tables, &item, &is_null) &&
		   array_iterate(fillings, &filling, &is_null))
		filler.sheets =
			lappend(filler.sheets,
					sheet_open(DatumGetObjectId(item), DatumGetInt32(filling),
							   list_length(filler.scenarios)));
	foreach_ptr (Sheet, sheet, filler.sheets)
	{
		forbid_nulls(sheet, PG_GETARG_ARRAYTYPE_P(3));
		sheet->is_affected = has_oid(PG_GETARG_ARRAYTYPE_P(4), sheet->relid);
		sheet_link(sheet, filler.sheets);
	}
	filler.sheets = cycles_break(filler.sheets);
	foreach_ptr (Scenario, scenario, filler.scenarios)
	{
		adapt_hints(&filler, scenario);
		filler.has_matches |= scenario->purpose == PURPOSE_MATCH;
	}

	fill(&filler);
	foreach_ptr (Sheet, sheet, filler.sheets)
	{
		sheet_advance_sequences(sheet);
		return_sheet((ReturnSetInfo *) fcinfo->resultinfo, &filler, sheet);
	}
	SPI_finish();
	PG_RETURN_VOID();
}
