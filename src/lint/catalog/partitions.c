/*
 * partitions.c
 *		Reading partitioning and inheritance from the catalog.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"

#include "lint/catalog/catalog.h"
#include "lint/model/link.h"
#include "lint/model/partition_bound.h"
#include "lint/model/term.h"

void
read_partitioned_table(Catalog *catalog)
{
	Form_pg_partitioned_table row =
		(Form_pg_partitioned_table) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->partrelid);
	Table *fallback = table_with_oid(catalog, row->partdefid);

	if (table != NULL)
		table->partition_key = columns_numbered(
			catalog, row->partrelid, row->partattrs.values, row->partnatts);
	if (fallback != NULL)
		fallback->is_default_partition = true;
}

/* Read a row of pg_inherits that attaches an index to a partitioned index. */
static void
read_index_parent(Catalog *catalog, const Form_pg_inherits row)
{
	Object *child =
		catalog_object(catalog, RelationRelationId, row->inhrelid, 0);
	Object *parent =
		catalog_object(catalog, RelationRelationId, row->inhparent, 0);

	if (child != NULL && parent != NULL && child->kind == OBJECT_INDEX)
		index_attach(catalog->model, (TableIndex *) child,
					 (TableIndex *) parent);
}

void
read_inherits(Catalog *catalog)
{
	Form_pg_inherits row = (Form_pg_inherits) GETSTRUCT(catalog->tuple);
	Table *child = table_with_oid(catalog, row->inhrelid);
	Table *parent = table_with_oid(catalog, row->inhparent);

	if (child == NULL || parent == NULL)
		read_index_parent(catalog, row);
	else
		table_inherit(catalog->model, child, parent);
}

/* Convert the first column of one end of a range partition's bound. */
static Term *
read_end(Catalog *catalog, const List *datums)
{
	return term_from_stored(catalog, InvalidOid,
							linitial_node(PartitionRangeDatum, datums)->value);
}

/*
 * Read a partition's bound: a second pass over pg_class, once parents are
 * known.
 */
void
read_bound(Catalog *catalog)
{
	Form_pg_class row = (Form_pg_class) GETSTRUCT(catalog->tuple);
	Table *table =
		row->relispartition ? table_with_oid(catalog, row->oid) : NULL;
	Column *key =
		table && table->parent ? partition_column(table->parent) : NULL;
	PartitionBoundSpec *bound;
	List *values = NIL;

	if (key == NULL)
		return;
	bound = castNode(PartitionBoundSpec,
					 catalog_tree(catalog, Anum_pg_class_relpartbound));
	foreach_ptr (Node, stored, bound->listdatums)
		values = lappend(values, term_from_stored(catalog, InvalidOid, stored));

	if (values != NIL)
		table->bound = term_keep(catalog->model, bound_of_list(key, values));
	else if (bound->lowerdatums != NIL)
		table->bound =
			term_keep(catalog->model,
					  bound_of_range(key, read_end(catalog, bound->lowerdatums),
									 read_end(catalog, bound->upperdatums)));
}
