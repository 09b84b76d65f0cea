/*
 * catalog.c
 *		Filling the model from the live catalog.
 *
 * We read catalog rows and nothing else.  We open no user's table, so that we
 * never wait for a lock on one; that rules out pg_get_expr() and
 * pg_relation_size().  All rows are read under one snapshot, so they agree with
 * each other.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_description.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "lint/catalog/catalog.h"
#include "lint/model/routine_lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"
#include "lint/model/type.h"

typedef struct ObjectEntry
{
	ObjectAddress address;
	Object *object;
} ObjectEntry;

typedef struct TypeEntry
{
	Oid oid;
	ColumnType type;
} TypeEntry;

/* Return the model's object for a catalog address, or NULL. */
void *
catalog_object(Catalog *catalog, Oid class, Oid oid, int32 column)
{
	ObjectEntry *entry =
		hash_search(catalog->objects, &(ObjectAddress){class, oid, column},
					HASH_FIND, NULL);

	return entry != NULL ? entry->object : NULL;
}

/* Record the model's object for a catalog address. */
void
catalog_enter(Catalog *catalog, Oid class, Oid oid, int32 column, void *object)
{
	ObjectEntry *entry =
		hash_search(catalog->objects, &(ObjectAddress){class, oid, column},
					HASH_ENTER, NULL);

	entry->object = object;
}

static void
enter_type(Catalog *catalog, Oid oid, ColumnType type)
{
	((TypeEntry *) hash_search(catalog->types, &oid, HASH_ENTER, NULL))->type =
		type;
}

/* Describe the type with this OID, under a modifier and a collation. */
ColumnType
catalog_type(Catalog *catalog, Oid oid, int32 typmod, Oid collation)
{
	TypeEntry *entry = hash_search(catalog->types, &oid, HASH_FIND, NULL);
	ColumnType type = {0};

	if (entry != NULL)
		type = entry->type;
	else if (oid < FirstNormalObjectId)
	{
		type = type_of_builtin(oid, -1);
		type.name = model_string(catalog->model, type.name);
		enter_type(catalog, oid, type);
	}

	type.typmod = typmod;
	if (OidIsValid(collation) && collation != DEFAULT_COLLATION_OID &&
		type.builtin != NAMEOID)
		type.collation =
			model_string(catalog->model, get_collation_name(collation));
	return type;
}

/*
 * Return a pass-by-reference column of the current row, or zero if it is null.
 */
Datum
catalog_value(Catalog *catalog, AttrNumber attribute)
{
	bool isnull;
	Datum value =
		heap_getattr(catalog->tuple, attribute, catalog->descriptor, &isnull);

	return isnull ? (Datum) 0 : value;
}

/* Return a pg_node_tree column of the current row, or NULL if it is null. */
Node *
catalog_tree(Catalog *catalog, AttrNumber attribute)
{
	Datum stored = catalog_value(catalog, attribute);

	return stored != 0 ? stringToNode(TextDatumGetCString(stored)) : NULL;
}

static void
read_namespace(Catalog *catalog)
{
	Form_pg_namespace row = (Form_pg_namespace) GETSTRUCT(catalog->tuple);
	const char *name =
		isTempNamespace(row->oid) ? "pg_temp" : NameStr(row->nspname);

	if (isTempNamespace(row->oid) || row->oid == PG_CATALOG_NAMESPACE ||
		strncmp(name, "pg_", 3) != 0)
		catalog_enter(catalog, NamespaceRelationId, row->oid, 0,
					  object_make(catalog->model, OBJECT_SCHEMA, NULL, name));
}

static void
read_extension(Catalog *catalog)
{
	Form_pg_extension row = (Form_pg_extension) GETSTRUCT(catalog->tuple);

	catalog_enter(catalog, ExtensionRelationId, row->oid, 0,
				  object_make(catalog->model, OBJECT_EXTENSION, NULL,
							  NameStr(row->extname)));
}

/*
 * Read a row of pg_type.  A table's row type is mapped to the table itself, so
 * that whatever depends on the type depends on the table.
 */
static void
read_type(Catalog *catalog)
{
	Form_pg_type row = (Form_pg_type) GETSTRUCT(catalog->tuple);
	Object *schema =
		catalog_object(catalog, NamespaceRelationId, row->typnamespace, 0);
	Object *table =
		catalog_object(catalog, RelationRelationId, row->typrelid, 0);
	UserType *user;

	if (row->oid < FirstNormalObjectId || schema == NULL ||
		IsTrueArrayType(row))
		return;

	user = object_make(catalog->model,
					   row->typtype == TYPTYPE_DOMAIN ? OBJECT_DOMAIN
													  : OBJECT_TYPE,
					   schema, NameStr(row->typname));
	user->is_enum = row->typtype == TYPTYPE_ENUM;
	user->not_null = row->typnotnull;
	enter_type(catalog, row->oid, type_of_user(user, -1, false));
	enter_type(catalog, row->typarray, type_of_user(user, -1, true));
	catalog_enter(catalog, TypeRelationId, row->oid, 0,
				  table != NULL ? table : &user->object);
	catalog_enter(catalog, TypeRelationId, row->typarray, 0,
				  table != NULL ? table : &user->object);

	/*
	 * Keep the row type out of the name map, as for a table that a migration
	 * creates.
	 */
	if (table != NULL)
		object_remove(catalog->model, &user->object);
}

/* Read a domain's base type and default, in a second pass over pg_type. */
static void
read_domain(Catalog *catalog)
{
	Form_pg_type row = (Form_pg_type) GETSTRUCT(catalog->tuple);
	UserType *domain = catalog_object(catalog, TypeRelationId, row->oid, 0);

	if (domain == NULL || row->typtype != TYPTYPE_DOMAIN)
		return;
	domain->base = catalog_type(catalog, row->typbasetype, row->typtypmod,
								row->typcollation);
	domain->default_value = term_keep(
		catalog->model,
		term_from_stored(catalog, InvalidOid,
						 catalog_tree(catalog, Anum_pg_type_typdefaultbin)));
}

static void
read_enum(Catalog *catalog)
{
	Form_pg_enum row = (Form_pg_enum) GETSTRUCT(catalog->tuple);
	UserType *user = catalog_object(catalog, TypeRelationId, row->enumtypid, 0);

	if (user != NULL)
		user->labels = model_append(
			catalog->model, user->labels,
			unconstify(char *,
					   model_string(catalog->model, NameStr(row->enumlabel))));
}

static void
read_proc(Catalog *catalog)
{
	Form_pg_proc row = (Form_pg_proc) GETSTRUCT(catalog->tuple);
	Object *schema =
		catalog_object(catalog, NamespaceRelationId, row->pronamespace, 0);
	ObjectType kind = row->prokind == PROKIND_PROCEDURE	  ? OBJECT_PROCEDURE
					  : row->prokind == PROKIND_AGGREGATE ? OBJECT_AGGREGATE
														  : OBJECT_FUNCTION;
	Model *model = catalog->model;
	List *types = NIL;
	Routine *routine;

	if (row->oid < FirstNormalObjectId || schema == NULL)
		return;

	for (int i = 0; i < row->pronargs; i++)
		types = lappend(
			types, unconstify(char *, type_sql(catalog_type(
										  catalog, row->proargtypes.values[i],
										  -1, InvalidOid))));

	routine = object_make(model, kind, schema, NameStr(row->proname));
	routine->arguments = routine_signature(model, types);
	routine->min_arguments = row->pronargs - row->pronargdefaults;
	routine->max_arguments =
		OidIsValid(row->provariadic) ? FUNC_MAX_ARGS : row->pronargs;
	routine->volatility = row->provolatile;
	routine->returns_trigger = row->prorettype == TRIGGEROID;
	routine->language =
		model_string(model, get_language_name(row->prolang, true));
	routine->body = model_string(model, TextDatumGetCString(catalog_value(
											catalog, Anum_pg_proc_prosrc)));
	routine->security_definer = row->prosecdef;
	routine->can_inline = row->prolang == SQLlanguageId && !row->proretset &&
						  catalog_value(catalog, Anum_pg_proc_proconfig) == 0;
	catalog_enter(catalog, ProcedureRelationId, row->oid, 0, routine);
}

/*
 * Read a SQL-standard function body, which is stored parsed.  This is a second
 * pass over pg_proc, since a body may call any routine.
 */
static void
read_sql_body(Catalog *catalog)
{
	Routine *routine =
		catalog_object(catalog, ProcedureRelationId,
					   ((Form_pg_proc) GETSTRUCT(catalog->tuple))->oid, 0);
	Node *body =
		routine != NULL ? catalog_tree(catalog, Anum_pg_proc_prosqlbody) : NULL;
	Query *query;

	/* BEGIN ATOMIC is stored as a list that holds the list of statements. */
	while (body != NULL && IsA(body, List) && list_length((List *) body) == 1)
		body = linitial((List *) body);
	query = (Query *) body;

	if (query != NULL && IsA(query, Query) && query->rtable == NIL &&
		!query->hasSubLinks && !query->hasAggs &&
		list_length(query->targetList) == 1)
		routine->returned = term_keep(
			catalog->model,
			term_from_stored(
				catalog, InvalidOid,
				(Node *) linitial_node(TargetEntry, query->targetList)->expr));
}

/*
 * If the object is a column, note that it has something that the model does not
 * keep.
 */
static void
note_extra(Object *object)
{
	if (object != NULL && object->kind == OBJECT_COLUMN)
		((Column *) object)->has_extras = true;
}

static void
read_description(Catalog *catalog)
{
	Form_pg_description row = (Form_pg_description) GETSTRUCT(catalog->tuple);

	if (row->objsubid > 0)
		note_extra(
			catalog_object(catalog, row->classoid, row->objoid, row->objsubid));
}

/*
 * Read a row of pg_depend.  A dependency on the object's schema or table is
 * skipped, since Object.owner already records it.
 */
static void
read_depend(Catalog *catalog)
{
	Form_pg_depend row = (Form_pg_depend) GETSTRUCT(catalog->tuple);
	Object *user =
		catalog_object(catalog, row->classid, row->objid, row->objsubid);
	Object *used = catalog_object(catalog, row->refclassid, row->refobjid,
								  row->refobjsubid);

	if (row->classid == StatisticExtRelationId ||
		row->classid == PublicationRelRelationId)
		note_extra(used);
	if (user == NULL || used == NULL || used == user->owner ||
		used->kind == OBJECT_SCHEMA)
		return;
	if (row->deptype == DEPENDENCY_NORMAL || row->deptype == DEPENDENCY_AUTO ||
		row->deptype == DEPENDENCY_EXTENSION ||
		(row->deptype == DEPENDENCY_INTERNAL && user->kind == OBJECT_SEQUENCE))
	{
		object_use(catalog->model, user, used);
		if (used->kind == OBJECT_COLUMN && kind_is_table(user->kind))
			object_use(catalog->model, user, used->owner);
	}
}

/* Call read_row() for each row of a catalog. */
static void
read_rows(Catalog *catalog, Oid relid, void (*read_row)(Catalog *catalog))
{
	Relation relation = table_open(relid, AccessShareLock);
	SysScanDesc scan = systable_beginscan(relation, InvalidOid, false,
										  GetActiveSnapshot(), 0, NULL);

	catalog->descriptor = RelationGetDescr(relation);
	while ((catalog->tuple = systable_getnext(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		read_row(catalog);
	}
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
}

static HTAB *
make_map(Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size,
					   .entrysize = entry_size,
					   .hcxt = CurrentMemoryContext};

	return hash_create("idemkey catalog map", 1024, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* List the schemas of the session's search_path, other than system schemas. */
static List *
read_search_path(Catalog *catalog)
{
	int count = fetch_search_path_array(NULL, 0);
	Oid *oids = palloc(count * sizeof(Oid));
	List *path = NIL;

	(void) fetch_search_path_array(oids, count);
	for (int i = 0; i < count; i++)
	{
		Object *schema =
			catalog_object(catalog, NamespaceRelationId, oids[i], 0);

		if (schema != NULL && strncmp(schema->name, "pg_", 3) != 0)
			path = model_append(catalog->model, path,
								unconstify(char *, schema->name));
	}
	return path;
}

/* Fill an empty model with the user's objects in the current database. */
void
catalog_read(Model *model)
{
	/* The order matters: each pass refers to objects that earlier ones made. */
	static const struct
	{
		Oid relid;
		void (*read_row)(Catalog *catalog);
	} passes[] = {
		{NamespaceRelationId, read_namespace},
		{ExtensionRelationId, read_extension},
		{RelationRelationId, read_class},
		{SequenceRelationId, read_sequence},
		{TypeRelationId, read_type},
		{EnumRelationId, read_enum},
		{ProcedureRelationId, read_proc},
		{ProcedureRelationId, read_sql_body},
		{TypeRelationId, read_domain},
		{AttributeRelationId, read_attribute},
		{AttrDefaultRelationId, read_attrdef},
		{IndexRelationId, read_index},
		{ConstraintRelationId, read_constraint},
		{PartitionedRelationId, read_partitioned_table},
		{InheritsRelationId, read_inherits},
		{RelationRelationId, read_bound},
		{TriggerRelationId, read_trigger},
		{PolicyRelationId, read_policy},
		{RewriteRelationId, read_rewrite},
		{DependRelationId, read_depend},
		{DescriptionRelationId, read_description},
	};
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "idemkey catalog reader", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Catalog catalog = {model,
					   make_map(sizeof(ObjectAddress), sizeof(ObjectEntry)),
					   make_map(sizeof(Oid), sizeof(TypeEntry))};

	for (size_t i = 0; i < lengthof(passes); i++)
		read_rows(&catalog, passes[i].relid, passes[i].read_row);
	model->default_path = read_search_path(&catalog);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
