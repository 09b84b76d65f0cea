/*
 * lookup.c
 *		Resolving the names that statements use.
 *
 * The find_ and search_ functions return NULL for an object that the model
 * lacks.  The ensure_ functions instead add it to the model as "assumed": it
 * must exist, or the statement would fail.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"

#include "lint/model/lookup.h"
#include "lint/model/state.h"

QualifiedName
name_of_list(const List *names)
{
	int length = list_length(names);

	return (QualifiedName){length > 1 ? strVal(list_nth(names, length - 2))
									  : NULL,
						   strVal(llast(names))};
}

/* Split a relation's name.  A temporary relation is in the schema pg_temp. */
QualifiedName
name_of_relation(const RangeVar *relation)
{
	return (QualifiedName){relation->relpersistence == RELPERSISTENCE_TEMP
							   ? "pg_temp"
							   : relation->schemaname,
						   relation->relname};
}

static Object *
find_schema(Model *model, const char *name)
{
	return object_find(model, OBJECT_SCHEMA, NULL, name);
}

/* Return the schema of this name, assuming it if necessary. */
Object *
schema_named(Model *model, const char *name)
{
	Object *schema = find_schema(model, name);

	return schema != NULL ? schema
						  : object_assume(model, OBJECT_SCHEMA, NULL, name);
}

/* The schema that an object of this name would be created in */
Object *
schema_for(Model *model, QualifiedName name)
{
	List *path = model->settings.search_path;

	if (name.schema != NULL)
		return schema_named(model, name.schema);
	return schema_named(model, path != NIL ? linitial(path) : "public");
}

/* Likewise, for an object that the current step creates */
Object *
schema_to_create_in(Model *model, QualifiedName name)
{
	model->uses_path |= name.schema == NULL;
	return schema_for(model, name);
}

/* Find an object in the schema of this name, or return NULL. */
static void *
find_in(Model *model, ObjectType kind, const char *schema_name,
		const char *name)
{
	Object *schema = find_schema(model, schema_name);

	return schema != NULL ? object_find(model, kind, schema, name) : NULL;
}

/*
 * Find an object along the search path.  The result may be of another kind that
 * shares a name space with "kind", as an index does with a table.
 */
void *
search_for(Model *model, ObjectType kind, QualifiedName name)
{
	Object *object;

	if (name.schema != NULL)
		return find_in(model, kind, name.schema, name.name);

	object = find_in(model, kind, "pg_temp", name.name);
	if (kind == OBJECT_TABLE && object == NULL &&
		strncmp(name.name, "pg_", strlen("pg_")) != 0)
		model->uses_path = true;
	foreach_ptr (char, schema_name, model->settings.search_path)
		if (object == NULL)
			object = find_in(model, kind, schema_name, name.name);
	return object != NULL
			   ? object
			   : object_find(model, kind, schema_for(model, name), name.name);
}

/*
 * Find a table or a view, or return NULL.  An unqualified name may be in
 * pg_catalog.
 */
Table *
find_table(Model *model, const RangeVar *name)
{
	QualifiedName qualified = name_of_relation(name);
	Object *object = search_for(model, OBJECT_TABLE, qualified);

	if (object == NULL && qualified.schema == NULL)
		object = find_in(model, OBJECT_TABLE, "pg_catalog", qualified.name);
	return object != NULL && kind_is_table(object->kind) ? (Table *) object
														 : NULL;
}

/* Find a table, a view, an index or a sequence in a schema. */
Object *
find_relation_in(Model *model, const Object *schema, const char *name)
{
	return object_find(model, OBJECT_TABLE, schema, name);
}

Column *
find_column(Model *model, const Table *table, const char *name)
{
	return object_find(model, OBJECT_COLUMN, &table->object, name);
}

/*
 * Find the object that now has a name which "object" once had under "owner", or
 * NULL.  If the owner was dropped, look in the one that has replaced it.
 */
Object *
find_namesake(Model *model, const Object *object, const Object *owner,
			  const char *name)
{
	if (owner != NULL && owner->dropped)
	{
		owner = find_namesake(model, owner, owner->owner, owner->name);
		if (owner == NULL)
			return NULL;
	}
	if (object->kind == OBJECT_INDEX && owner != NULL &&
		owner->kind != OBJECT_SCHEMA)
		owner = owner->owner;
	return object_find(model, object->kind, owner, name);
}

/*
 * Assume a placeholder table for an unknown index or domain.  A statement can
 * name one of those without saying which table it affects.
 */
Table *
unknown_table(Model *model, Object *schema, const char *name)
{
	return object_assume(model, OBJECT_TABLE, schema,
						 psprintf("table of %s", name));
}

/* Assume a valid index, on a table that is not known. */
static void *
assume_index(Model *model, Object *schema, const char *name)
{
	Object *table = &unknown_table(model, schema, name)->object;
	TableIndex *index = object_assume(model, OBJECT_INDEX, table, name);

	index->valid = true;
	return index;
}

/* Like search_for(), but assume the object if it is not found. */
void *
ensure_object(Model *model, ObjectType kind, QualifiedName name)
{
	Object *object = search_for(model, kind, name);

	if (object != NULL)
		return object;
	if (kind == OBJECT_INDEX)
		return assume_index(model, schema_for(model, name), name.name);
	return object_assume(model, kind, schema_for(model, name), name.name);
}

/* Find a table or a view, or else assume a table of that name. */
Table *
ensure_table(Model *model, const RangeVar *relation)
{
	QualifiedName name = name_of_relation(relation);
	Table *table = find_table(model, relation);
	Object *other;

	if (table != NULL)
		return table;

	/*
	 * The name is taken by a relation that is not a table, such as a sequence,
	 * which a query can read.  Use a system table in its place.
	 */
	other = search_for(model, OBJECT_TABLE, name);
	if (other != NULL)
		name = (QualifiedName){"pg_catalog", "pg_sequence"};
	else if (name.schema == NULL &&
			 OidIsValid(get_relname_relid(name.name, PG_CATALOG_NAMESPACE)))
		name.schema = "pg_catalog";

	other = search_for(model, OBJECT_TABLE, name);
	if (other != NULL && kind_is_table(other->kind))
		return (Table *) other;
	return object_assume(model, OBJECT_TABLE, schema_for(model, name),
						 name.name);
}

/* Find or assume a column, constraint, trigger, policy or rule. */
void *
ensure_part(Model *model, ObjectType kind, Object *owner, const char *name)
{
	Object *part = object_find(model, kind, owner, name);

	return part != NULL ? part : object_assume(model, kind, owner, name);
}

/* Find or assume the named columns.  The list is in the model's memory. */
List *
ensure_columns(Model *model, Table *table, const List *names)
{
	List *columns = NIL;
	const ListCell *cell;

	foreach (cell, names)
		columns = model_append(model, columns,
							   ensure_part(model, OBJECT_COLUMN, &table->object,
										   strVal(lfirst(cell))));
	return columns;
}

/*
 * Would a generated name collide with a constraint, or where that matters, a
 * relation?
 */
static bool
name_is_taken(Model *model, ObjectType kind, Object *owner, const char *name)
{
	return object_find(model, OBJECT_TABCONSTRAINT, owner, name) != NULL ||
		   (kind != OBJECT_TABCONSTRAINT &&
			find_relation_in(model, owner->owner, name) != NULL);
}

/*
 * Choose the name that the server would give to an unnamed index, sequence or
 * constraint, since later statements may refer to it.  This follows
 * ChooseRelationName() and ChooseConstraintName().
 */
const char *
choose_name(Model *model, ObjectType kind, Object *owner, const List *words,
			const char *label)
{
	StringInfoData middle;
	const ListCell *cell;

	initStringInfo(&middle);
	foreach (cell, words)
	{
		if (middle.len < NAMEDATALEN)
			appendStringInfo(&middle, "%s%s", middle.len > 0 ? "_" : "",
							 (const char *) lfirst(cell));
	}

	/*
	 * Try suffixes in order, as the server does.  After 100, skip ahead to the
	 * number of parts, or thousands of similar names would take quadratic time.
	 */
	for (int pass = 0;; pass = pass < 100
								   ? pass + 1
								   : Max(pass + 1, list_length(owner->parts)))
	{
		char *name =
			makeObjectName(owner->name, words != NIL ? middle.data : NULL,
						   pass > 0 ? psprintf("%s%d", label, pass) : label);

		if (!name_is_taken(model, kind, owner, name))
			return name;
	}
}

bool
table_is_system(const Table *table)
{
	const char *schema = table->object.owner->name;

	return strcmp(schema, "pg_catalog") == 0 ||
		   strcmp(schema, "information_schema") == 0;
}

/* List a table and, if asked, its partitions or children at every level. */
List *
table_family(Table *table, bool with_descendants)
{
	List *family = list_make1(table);

	for (int i = 0; with_descendants && i < list_length(family); i++)
	{
		foreach_object (Table, child, ((Table *) list_nth(family, i))->children,
						OBJECT_ANY)
			family = lappend(family, child);
	}
	return family;
}

/* Add up the sizes of a table and its descendants, as far as they are known. */
TableSize
table_size(const Table *table)
{
	TableSize size = {.is_complete = true};

	foreach_ptr (const Table, member,
				 table_family(unconstify(Table *, table), true))
	{
		if (member->partitioned)
			continue;
		size.is_complete &= member->rows >= 0;
		size.is_known |= member->rows >= 0;
		size.rows += Max(member->rows, 0);
		size.bytes += Max(member->bytes, 0);
	}
	return size;
}

/* Was the name dropped or renamed, so that IF EXISTS will find nothing? */
bool
known_absent(Model *model, ObjectType kind, QualifiedName name)
{
	return search_for(model, kind, name) == NULL &&
		   name_is_gone(model, kind, schema_for(model, name), name.name);
}
