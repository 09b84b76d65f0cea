/*
 * sheet.c
 *		A table that is being filled: its columns, keys and rows so far.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "rehearsal/rows/sheet.h"

#define MOST_EXISTING 100
#define MOST_PARTITIONS 50

/* sheet_read_row() finds the values after the table's OID and the ctid. */
#define FIRST_VALUE 3

bool
sheet_has_hint(const Sheet *sheet, int column, const Hint *hint)
{
	const char *name = sheet->columns[column].name;

	return name != NULL && strcmp(name, hint->column) == 0 &&
		   (hint->table == NULL || strcmp(sheet->name, hint->table) == 0);
}

/* Add the columns that an expression over a table or its partition reads. */
static Bitmapset *
add_columns(const Sheet *sheet, Bitmapset *columns, Oid relid, Node *expression)
{
	Bitmapset *read = NULL;

	pull_varattnos(expression, 1, &read);
	for (int i = -1; (i = bms_next_member(read, i)) >= 0;)
	{
		AttrNumber number = i + FirstLowInvalidHeapAttributeNumber;

		if (number > 0)
			columns = bms_add_member(
				columns,
				get_attnum(sheet->relid, get_attname(relid, number, false)) -
					1);
	}
	return columns;
}

static void
read_condition(Sheet *sheet, Oid relid, Node *expression)
{
	List *context = deparse_context_for(sheet->name, relid);

	foreach_ptr (Hint, hint,
				 hints_of_constraint(
					 deparse_expression(expression, context, false, false)))
		for (int i = 0; i < sheet->width; i++)
			if (sheet_has_hint(sheet, i, hint))
				sheet->columns[i].hints =
					lappend(sheet->columns[i].hints, hint);
}

static void
read_partitions(Sheet *sheet)
{
	List *tables = find_all_inheritors(sheet->relid, AccessShareLock, NULL);

	for (int i = 1; i < Min(list_length(tables), MOST_PARTITIONS); i++)
	{
		Oid relid = list_nth_oid(tables, i);
		Node *bound = (Node *) get_partition_qual_relid(relid);

		if (bound == NULL)
			continue;
		read_condition(sheet, relid, bound);
		sheet->partition_key =
			add_columns(sheet, sheet->partition_key, relid, bound);
	}
}

/* Return the hints of a domain's constraints, and note if it is NOT NULL. */
static List *
read_domain(SheetColumn *column)
{
	DomainConstraintRef *domain = palloc(sizeof(DomainConstraintRef));
	List *hints = NIL;

	InitDomainConstraintRef(column->type, domain, CurrentMemoryContext, false);
	foreach_ptr (const DomainConstraintState, constraint, domain->constraints)
	{
		if (constraint->constrainttype == DOM_CONSTRAINT_NOTNULL)
			column->not_null = true;
		else
			hints = list_concat(hints, hints_of_constraint(deparse_expression(
										   (Node *) constraint->check_expr, NIL,
										   false, false)));
	}
	return hints;
}

static bool
find_sequence(Node *node, Oid *sequence)
{
	if (node != NULL && IsA(node, NextValueExpr))
		*sequence = ((NextValueExpr *) node)->seqid;
	else if (node != NULL && IsA(node, FuncExpr) &&
			 ((FuncExpr *) node)->funcid == F_NEXTVAL &&
			 IsA(linitial(((FuncExpr *) node)->args), Const))
		*sequence = DatumGetObjectId(
			linitial_node(Const, ((FuncExpr *) node)->args)->constvalue);
	return expression_tree_walker(node, find_sequence, sequence);
}

static void
read_columns(Sheet *sheet, Relation table)
{
	TupleDesc columns = RelationGetDescr(table);
	Bitmapset *keys = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_KEY);

	sheet->width = columns->natts;
	sheet->columns = palloc0(sheet->width * sizeof(SheetColumn));
	for (int i = 0; i < sheet->width; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(columns, i);
		SheetColumn *column = &sheet->columns[i];

		if (attribute->attisdropped || attribute->attgenerated)
			continue;
		*column = (SheetColumn){
			pstrdup(NameStr(attribute->attname)), attribute->atttypid,
			attribute->atttypmod, attribute->attnotnull,
			.is_key = bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber,
									keys)};
		if (column->type == INT2OID || column->type == INT4OID ||
			column->type == INT8OID)
			find_sequence(build_column_default(table, i + 1),
						  &column->sequence);
		if (get_typtype(column->type) == TYPTYPE_DOMAIN)
			column->hints = read_domain(column);
	}
	for (int i = 0; columns->constr && i < columns->constr->num_check; i++)
		read_condition(sheet, sheet->relid,
					   stringToNode(columns->constr->check[i].ccbin));
}

void
sheet_prepare_insert(Sheet *sheet)
{
	Oid *types = palloc(sheet->width * sizeof(Oid));
	StringInfoData names;
	StringInfoData values;

	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < sheet->width; i++)
	{
		const SheetColumn *column = &sheet->columns[i];
		const char *comma = names.len > 0 ? ", " : "";

		types[i] = column->name ? column->type : TEXTOID;
		if (column->name == NULL)
			continue;
		appendStringInfo(&names, "%s%s", comma, quote_identifier(column->name));
		appendStringInfo(&values, "%s$%d", comma, i + 1);
	}
	sheet->insert = SPI_prepare_cursor(
		psprintf("INSERT INTO %s %s RETURNING tableoid, ctid, *",
				 sheet->qualified_name,
				 names.len == 0
					 ? "DEFAULT VALUES"
					 : psprintf("(%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
								names.data, values.data)),
		sheet->width, types, CURSOR_OPT_GENERIC_PLAN);
}

SheetRow *
sheet_read_row(const Sheet *sheet, int index)
{
	HeapTuple tuple = SPI_tuptable->vals[index];
	TupleDesc columns = SPI_tuptable->tupdesc;
	SheetRow *row = palloc(sizeof(SheetRow));

	row->values = palloc0(sheet->width * sizeof(char *));
	for (int i = FIRST_VALUE; i <= columns->natts; i++)
		row->values[get_attnum(sheet->relid, SPI_fname(columns, i)) - 1] =
			SPI_getvalue(tuple, columns, i);
	row->place = psprintf("tableoid = %s AND ctid = '%s'",
						  SPI_getvalue(tuple, columns, 1),
						  SPI_getvalue(tuple, columns, 2));
	return row;
}

static void
read_existing(Sheet *sheet, bool is_partitioned)
{
	SPI_execute(psprintf("SELECT tableoid, ctid, * FROM %s%s",
						 is_partitioned ? "" : "ONLY ", sheet->qualified_name),
				false, MOST_EXISTING);
	for (int i = 0; i < SPI_processed; i++)
	{
		SheetRow *row = sheet_read_row(sheet, i);

		row->place = NULL;
		sheet->existing = lappend(sheet->existing, row);
	}
}

Sheet *
sheet_open(Oid relid, Filling filling, int scenario_count)
{
	Relation table = table_open(relid, RowExclusiveLock);
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	Sheet *sheet = palloc(sizeof(Sheet));

	*sheet = (Sheet){.relid = relid,
					 .name = pstrdup(RelationGetRelationName(table)),
					 .qualified_name = quote_qualified_identifier(
						 get_namespace_name(RelationGetNamespace(table)),
						 RelationGetRelationName(table)),
					 .filling = filling,
					 .rows = palloc0(scenario_count * sizeof(SheetRow *))};
	read_columns(sheet, table);
	if (is_partitioned)
		read_partitions(sheet);
	if (is_partitioned || RelationGetNumberOfBlocks(table) > 0)
		read_existing(sheet, is_partitioned);
	table_close(table, NoLock);

	return sheet;
}

static ParentLink *
link_to(Sheet *sheet, Sheet *parent, const ForeignKeyCacheInfo *key)
{
	ParentLink *link = palloc(sizeof(ParentLink));

	*link = (ParentLink){parent, key->nkeys, .not_null = true};
	for (int i = 0; i < key->nkeys; i++)
	{
		link->own[i] = key->conkey[i] - 1;
		link->theirs[i] = key->confkey[i] - 1;
		link->not_null &= sheet->columns[link->own[i]].not_null;
	}
	return link;
}

void
sheet_link(Sheet *sheet, const List *sheets)
{
	Relation table = table_open(sheet->relid, NoLock);

	foreach_ptr (const ForeignKeyCacheInfo, key, RelationGetFKeyList(table))
		foreach_ptr (Sheet, parent, sheets)
			if (parent->relid == key->confrelid)
				sheet->links =
					lappend(sheet->links, link_to(sheet, parent, key));
	table_close(table, NoLock);
}

void
sheet_advance_sequences(const Sheet *sheet)
{
	for (int i = 0; sheet->first != NULL && i < sheet->width; i++)
	{
		const SheetColumn *column = &sheet->columns[i];

		if (OidIsValid(column->sequence))
			SPI_execute(
				psprintf(
					"SELECT setval(seqrelid, least(high, seqmax))"
					" FROM pg_sequence, (SELECT max(%s) FROM %s) AS t (high)"
					" WHERE seqrelid = %u AND seqincrement > 0"
					" AND high >= coalesce(pg_sequence_last_value(seqrelid), seqstart)",
					quote_identifier(column->name), sheet->qualified_name,
					column->sequence),
				false, 0);
	}
}

static Bitmapset *
index_columns(const Sheet *sheet, Oid relid, Oid indexid)
{
	Relation index = index_open(indexid, AccessShareLock);
	List *parts = list_concat(RelationGetIndexExpressions(index),
							  RelationGetIndexPredicate(index));

	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		parts = lappend(parts, makeVar(1, index->rd_index->indkey.values[i],
									   InvalidOid, -1, InvalidOid, 0));
	index_close(index, AccessShareLock);
	return add_columns(sheet, NULL, relid, (Node *) parts);
}

static Bitmapset *
check_columns(const Sheet *sheet, Oid relid, const char *name)
{
	Relation table = table_open(relid, AccessShareLock);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	Node *expression = NULL;

	for (int i = 0; constraints && i < constraints->num_check; i++)
	{
		if (strcmp(constraints->check[i].ccname, name) == 0)
			expression = stringToNode(constraints->check[i].ccbin);
	}
	table_close(table, AccessShareLock);
	return add_columns(sheet, NULL, relid, expression);
}

Bitmapset *
sheet_columns_at_fault(const Sheet *sheet, const ErrorData *error)
{
	Oid schema;
	Oid relid;

	if (error->table_name == NULL)
		return NULL;
	schema = get_namespace_oid(error->schema_name, false);
	relid = get_relname_relid(error->table_name, schema);

	if (error->column_name != NULL)
		return bms_make_singleton(
			Max(get_attnum(sheet->relid, error->column_name), 1) - 1);
	if (error->constraint_name == NULL)
		return sheet->partition_key;
	if (error->sqlerrcode == ERRCODE_CHECK_VIOLATION)
		return check_columns(sheet, relid, error->constraint_name);
	return index_columns(sheet, relid,
						 get_relname_relid(error->constraint_name, schema));
}
