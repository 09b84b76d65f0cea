/*
 * catalog.h
 *		Filling the model from the live catalog.  Only catalog_read() is for
 *		use outside this folder.
 */
#ifndef IDEMKEY_CATALOG_CATALOG_H
#define IDEMKEY_CATALOG_CATALOG_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "utils/hsearch.h"

#include "lint/model/model.h"

typedef struct Catalog
{
	Model *model;
	HTAB *objects; /* by ObjectAddress */
	HTAB *types;   /* ColumnTypes by OID */

	/* The row that is being read */
	HeapTuple tuple;
	TupleDesc descriptor;
} Catalog;

/* catalog.c */
extern void catalog_read(Model *model);
extern void *catalog_object(Catalog *catalog, Oid class, Oid oid, int32 column);
extern void catalog_enter(Catalog *catalog, Oid class, Oid oid, int32 column,
						  void *object);
extern ColumnType catalog_type(Catalog *catalog, Oid oid, int32 typmod,
							   Oid collation);
extern Datum catalog_value(Catalog *catalog, AttrNumber attribute);
extern Node *catalog_tree(Catalog *catalog, AttrNumber attribute);

/* tables.c: each reads one row of the catalog that it is named for. */
extern void read_class(Catalog *catalog);
extern void read_sequence(Catalog *catalog);
extern void read_attribute(Catalog *catalog);
extern void read_attrdef(Catalog *catalog);
extern void read_index(Catalog *catalog);
extern void read_constraint(Catalog *catalog);
extern void read_trigger(Catalog *catalog);
extern void read_policy(Catalog *catalog);
extern void read_rewrite(Catalog *catalog);
extern Table *table_with_oid(Catalog *catalog, Oid oid);
extern List *columns_numbered(Catalog *catalog, Oid relation,
							  const int16 *numbers, int count);

/* partitions.c */
extern void read_partitioned_table(Catalog *catalog);
extern void read_inherits(Catalog *catalog);
extern void read_bound(Catalog *catalog);

/* terms.c */
extern Term *term_from_stored(Catalog *catalog, Oid relation, Node *stored);

#endif /* IDEMKEY_CATALOG_CATALOG_H */
