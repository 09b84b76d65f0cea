/*
 * sheet.h
 *		A table that is being filled: its columns, keys and rows so far.
 */
#ifndef IDEMKEY_ROWS_SHEET_H
#define IDEMKEY_ROWS_SHEET_H

#include "executor/spi.h"
#include "nodes/bitmapset.h"

#include "rehearsal/rows/filling.h"
#include "rehearsal/rows/scenario.h"

/* A column.  Generated and dropped ones have no name, and get no value. */
typedef struct SheetColumn
{
	const char *name;
	Oid type;
	int32 typmod;
	bool not_null;
	bool shuns_null; /* has a migration failed on a null in it? */
	Oid sequence;	 /* from which its default comes, or InvalidOid */
	bool is_key;	 /* is it in a primary key or a unique constraint? */
	List *
		hints; /* from its constraints, its domain and the partitions' bounds */
} SheetColumn;

typedef struct SheetRow
{
	const char **values; /* by column; NULL for a null */
	const char *place;	 /* a condition that finds it; NULL unless we made it */
} SheetRow;

/* A foreign key.  Columns are counted from 0. */
typedef struct ParentLink
{
	struct Sheet *parent;
	int count;
	int own[INDEX_MAX_KEYS];
	int theirs[INDEX_MAX_KEYS];
	bool not_null;	/* are all of its own columns NOT NULL? */
	bool postponed; /* is the parent filled later, because of a cycle? */
} ParentLink;

typedef struct Sheet
{
	Oid relid;
	const char *name;
	const char *qualified_name;
	Filling filling;
	bool is_affected; /* or is it only needed by a table that is? */
	int width;
	SheetColumn *columns;
	List *links;
	Bitmapset *partition_key; /* the columns of all levels */

	SPIPlanPtr insert;	 /* NULL until it is needed */
	List *existing;		 /* some SheetRows that it had already */
	SheetRow **rows;	 /* by scenario; NULL if that has no row */
	SheetRow *first;	 /* the first that we made, or NULL */
	bool is_placed;		 /* has cycles_break() given it its turn? */
	const char *problem; /* why the last row that we tried was refused */
} Sheet;

extern Sheet *sheet_open(Oid relid, Filling filling, int scenario_count);

/* Read a table's foreign keys to the other Sheets. */
extern void sheet_link(Sheet *sheet, const List *sheets);

/* Prepare an INSERT with a parameter for each column, used or not. */
extern void sheet_prepare_insert(Sheet *sheet);

/* Read a row that was returned as "tableoid, ctid, *". */
extern SheetRow *sheet_read_row(const Sheet *sheet, int index);

/* Move the sequences of its columns past the values in its rows. */
extern void sheet_advance_sequences(const Sheet *sheet);

/* The columns of the constraint that an error names, or NULL if unknown */
extern Bitmapset *sheet_columns_at_fault(const Sheet *sheet,
										 const ErrorData *error);

/* Does a hint speak of this column? */
extern bool sheet_has_hint(const Sheet *sheet, int column, const Hint *hint);

#endif /* IDEMKEY_ROWS_SHEET_H */
