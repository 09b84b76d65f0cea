/*
 * tables.c
 *		Reading tables and their parts from the catalog.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/transam.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "lint/catalog/catalog.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"

Table *
table_with_oid(Catalog *catalog, Oid oid)
{
	Object *object = catalog_object(catalog, RelationRelationId, oid, 0);

	return object != NULL && kind_is_table(object->kind) ? (Table *) object
														 : NULL;
}

/*
 * Map a relkind to the model's kind, or to OBJECT_ANY if read_class() skips it.
 */
static ObjectType
kind_of_relation(char relkind)
{
	switch (relkind)
	{
		case RELKIND_RELATION:
		case RELKIND_PARTITIONED_TABLE:
			return OBJECT_TABLE;
		case RELKIND_VIEW:
			return OBJECT_VIEW;
		case RELKIND_MATVIEW:
			return OBJECT_MATVIEW;
		case RELKIND_FOREIGN_TABLE:
			return OBJECT_FOREIGN_TABLE;
		case RELKIND_SEQUENCE:
			return OBJECT_SEQUENCE;
		default:
			return OBJECT_ANY;
	}
}

void
read_class(Catalog *catalog)
{
	Form_pg_class row = (Form_pg_class) GETSTRUCT(catalog->tuple);
	Object *schema =
		catalog_object(catalog, NamespaceRelationId, row->relnamespace, 0);
	ObjectType kind = kind_of_relation(row->relkind);
	Model *model = catalog->model;
	Table *table;

	if (row->oid < FirstNormalObjectId || schema == NULL || kind == OBJECT_ANY)
		return;
	table = object_make(model, kind, schema, NameStr(row->relname));
	catalog_enter(catalog, RelationRelationId, row->oid, 0, table);
	if (kind == OBJECT_SEQUENCE)
		return;

	table->persistence = row->relpersistence;
	table->forces_policies = row->relforcerowsecurity;
	table->partitioned = row->relkind == RELKIND_PARTITIONED_TABLE;
	table->access_method = OidIsValid(row->relam)
							   ? model_string(model, get_am_name(row->relam))
							   : NULL;
	table->tablespace =
		OidIsValid(row->reltablespace)
			? model_string(model, get_tablespace_name(row->reltablespace))
			: "pg_default";
	table_set_size(table, row->reltuples, (BlockNumber) row->relpages);
}

void
read_sequence(Catalog *catalog)
{
	Form_pg_sequence row = (Form_pg_sequence) GETSTRUCT(catalog->tuple);
	Sequence *sequence =
		catalog_object(catalog, RelationRelationId, row->seqrelid, 0);

	if (sequence != NULL)
		sequence->type = row->seqtypid;
}

/*
 * Has a user set a column's options?  Some builds of the server add their own.
 */
static bool
has_user_options(Datum options)
{
	foreach_ptr (const DefElem, option, untransformRelOptions(options))
		if (strncmp(option->defname, "n_distinct", strlen("n_distinct")) == 0)
			return true;
	return false;
}

void
read_attribute(Catalog *catalog)
{
	Form_pg_attribute row = (Form_pg_attribute) GETSTRUCT(catalog->tuple);
	Table *table = row->attrelid >= FirstNormalObjectId
					   ? table_with_oid(catalog, row->attrelid)
					   : NULL;
	Column *column;

	if (table == NULL || row->attnum <= 0 || row->attisdropped)
		return;
	column = object_make(catalog->model, OBJECT_COLUMN, &table->object,
						 NameStr(row->attname));
	column->type =
		catalog_type(catalog, row->atttypid, row->atttypmod, row->attcollation);
	column->not_null = row->attnotnull;
	column->has_extras =
		catalog_value(catalog, Anum_pg_attribute_attacl) != 0 ||
		has_user_options(catalog_value(catalog, Anum_pg_attribute_attoptions));
	column->identity = row->attidentity != '\0';
	column->generated = row->attgenerated != '\0';
	column->is_virtual = row->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
	catalog_enter(catalog, RelationRelationId, row->attrelid, row->attnum,
				  column);
}

void
read_attrdef(Catalog *catalog)
{
	Form_pg_attrdef row = (Form_pg_attrdef) GETSTRUCT(catalog->tuple);
	Column *column =
		catalog_object(catalog, RelationRelationId, row->adrelid, row->adnum);

	if (column != NULL)
		column_set_default(
			catalog->model, column,
			term_from_stored(catalog, row->adrelid,
							 catalog_tree(catalog, Anum_pg_attrdef_adbin)));
}

/*
 * List the Columns with these attribute numbers.  A zero, which stands for an
 * expression, gives NULL.
 */
List *
columns_numbered(Catalog *catalog, Oid relation, const int16 *numbers,
				 int count)
{
	List *columns = NIL;

	for (int i = 0; i < count; i++)
		columns = model_append(catalog->model, columns,
							   numbers[i] > 0
								   ? catalog_object(catalog, RelationRelationId,
													relation, numbers[i])
								   : NULL);
	return columns;
}

/* Does a key column of an index have another collation than in its table? */
static bool
has_own_collation(Catalog *catalog, const Form_pg_index row)
{
	oidvector *collations = (oidvector *) DatumGetPointer(
		catalog_value(catalog, Anum_pg_index_indcollation));

	for (int i = 0; i < row->indnkeyatts; i++)
	{
		HeapTuple column =
			row->indkey.values[i] > 0
				? SearchSysCacheCopyAttNum(row->indrelid, row->indkey.values[i])
				: NULL;

		if (column != NULL &&
			((Form_pg_attribute) GETSTRUCT(column))->attcollation !=
				collations->values[i])
			return true;
	}
	return false;
}

/* Read an index's key expressions, and then its predicate. */
static void
read_index_terms(Catalog *catalog, Oid relation, TableIndex *index)
{
	List *trees = (List *) catalog_tree(catalog, Anum_pg_index_indexprs);

	if (index->partial)
		trees = lappend(trees, catalog_tree(catalog, Anum_pg_index_indpred));
	foreach_ptr (Node, stored, trees)
		index_keep_term(catalog->model, index,
						term_from_stored(catalog, relation, stored));
}

void
read_index(Catalog *catalog)
{
	Form_pg_index row = (Form_pg_index) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->indrelid);
	HeapTuple class =
		table != NULL
			? SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(row->indexrelid))
			: NULL;
	Model *model = catalog->model;
	TableIndex *index;

	if (class == NULL)
		return;
	index = object_make(model, OBJECT_INDEX, &table->object,
						NameStr(((Form_pg_class) GETSTRUCT(class))->relname));
	index->method = model_string(
		model, get_am_name(((Form_pg_class) GETSTRUCT(class))->relam));
	index->unique = row->indisunique;
	index->nulls_not_distinct = index_has_equal_nulls(row);
	index->valid = row->indisvalid;
	index->columns = columns_numbered(catalog, row->indrelid,
									  row->indkey.values, row->indnkeyatts);
	index->partial = catalog_value(catalog, Anum_pg_index_indpred) != 0;
	index->has_expressions =
		catalog_value(catalog, Anum_pg_index_indexprs) != 0;
	index->own_collation = has_own_collation(catalog, row);
	read_index_terms(catalog, row->indrelid, index);

	/*
	 * Record the index's columns here.  For an index that belongs to a
	 * constraint, pg_depend lists them under the constraint instead.
	 */
	for (int i = 0; i < row->indnatts; i++)
	{
		if (row->indkey.values[i] > 0)
			object_use(model, &index->object,
					   catalog_object(catalog, RelationRelationId,
									  row->indrelid, row->indkey.values[i]));
	}
	catalog_enter(catalog, RelationRelationId, row->indexrelid, 0, index);
}

/* List the Columns that conkey or confkey names in the current row. */
static List *
constraint_columns(Catalog *catalog, Oid relation, AttrNumber attribute)
{
	Datum value = catalog_value(catalog, attribute);
	ArrayType *numbers = value != 0 ? DatumGetArrayTypeP(value) : NULL;

	if (numbers == NULL)
		return NIL;
	return columns_numbered(
		catalog, relation, (int16 *) ARR_DATA_PTR(numbers),
		ArrayGetNItems(ARR_NDIM(numbers), ARR_DIMS(numbers)));
}

static ConstrType
type_of_constraint(char contype)
{
	switch (contype)
	{
		case CONSTRAINT_CHECK:
			return CONSTR_CHECK;
		case CONSTRAINT_NOTNULL:
			return CONSTR_NOTNULL;
		case CONSTRAINT_PRIMARY:
			return CONSTR_PRIMARY;
		case CONSTRAINT_UNIQUE:
			return CONSTR_UNIQUE;
		case CONSTRAINT_EXCLUSION:
			return CONSTR_EXCLUSION;
		case CONSTRAINT_FOREIGN:
			return CONSTR_FOREIGN;
		default:
			return CONSTR_NULL;
	}
}

void
read_constraint(Catalog *catalog)
{
	Form_pg_constraint row = (Form_pg_constraint) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->conrelid);
	Object *owner = table != NULL ? &table->object
								  : catalog_object(catalog, TypeRelationId,
												   row->contypid, 0);
	ConstrType type = type_of_constraint(row->contype);
	TableConstraint *constraint;

	/* Skip the copies of a foreign key that the server makes for partitions. */
	if (owner == NULL || type == CONSTR_NULL ||
		(type == CONSTR_FOREIGN && OidIsValid(row->conparentid)) ||
		(type == CONSTR_NOTNULL && table == NULL))
		return;

	constraint =
		object_make(catalog->model,
					table != NULL ? OBJECT_TABCONSTRAINT : OBJECT_DOMCONSTRAINT,
					owner, NameStr(row->conname));
	constraint->type = type;
	constraint->valid = row->convalidated;
	constraint->unenforced = !constraint_row_is_enforced(row);
	constraint->columns =
		constraint_columns(catalog, row->conrelid, Anum_pg_constraint_conkey);
	constraint->check = term_keep(
		catalog->model,
		term_from_stored(catalog, row->conrelid,
						 catalog_tree(catalog, Anum_pg_constraint_conbin)));
	if (type == CONSTR_FOREIGN)
	{
		constraint->referenced = table_with_oid(catalog, row->confrelid);
		constraint->referenced_columns = constraint_columns(
			catalog, row->confrelid, Anum_pg_constraint_confkey);
		constraint->on_delete = row->confdeltype;
		constraint->on_update = row->confupdtype;
	}
	else if (type == CONSTR_NOTNULL)
		((Column *) linitial(constraint->columns))->not_null =
			constraint->valid;
	else
		constraint->index =
			catalog_object(catalog, RelationRelationId, row->conindid, 0);

	constraint_link(catalog->model, constraint);
	catalog_enter(catalog, ConstraintRelationId, row->oid, 0, constraint);
}

void
read_trigger(Catalog *catalog)
{
	Form_pg_trigger row = (Form_pg_trigger) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->tgrelid);
	TableTrigger *trigger;

	if (table == NULL || row->tgisinternal || OidIsValid(row->tgparentid))
		return;
	trigger = object_make(catalog->model, OBJECT_TRIGGER, &table->object,
						  NameStr(row->tgname));
	trigger->events = row->tgtype;
	trigger->function =
		catalog_object(catalog, ProcedureRelationId, row->tgfoid, 0);
	if (trigger->function == NULL)
		trigger->function = ensure_object(
			catalog->model, OBJECT_FUNCTION,
			(QualifiedName){"pg_catalog", get_func_name(row->tgfoid)});
	catalog_enter(catalog, TriggerRelationId, row->oid, 0, trigger);
}

void
read_policy(Catalog *catalog)
{
	Form_pg_policy row = (Form_pg_policy) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->polrelid);

	if (table != NULL)
		catalog_enter(catalog, PolicyRelationId, row->oid, 0,
					  object_make(catalog->model, OBJECT_POLICY, &table->object,
								  NameStr(row->polname)));
}

/*
 * Read a row of pg_rewrite.  A view's SELECT rule is mapped to the view itself,
 * so that the rule's dependencies become the view's.
 */
void
read_rewrite(Catalog *catalog)
{
	Form_pg_rewrite row = (Form_pg_rewrite) GETSTRUCT(catalog->tuple);
	Table *table = table_with_oid(catalog, row->ev_class);

	if (table != NULL)
		catalog_enter(catalog, RewriteRelationId, row->oid, 0,
					  row->ev_type == '0' + CMD_SELECT
						  ? table
						  : object_make(catalog->model, OBJECT_RULE,
										&table->object,
										NameStr(row->rulename)));
}
