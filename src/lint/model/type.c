/*
 * type.c
 *		Resolving, comparing and printing data types.
 *
 * Built-in types are looked up in the catalog.  All others are objects in the
 * model, so they behave the same whether the catalog or a migration defined
 * them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "lint/model/describe.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/try_call.h"
#include "lint/model/type.h"

/* Describe a built-in type.  The name is in CurrentMemoryContext. */
ColumnType
type_of_builtin(Oid oid, int32 typmod)
{
	Oid element = get_element_type(oid);
	ColumnType type = {.builtin = OidIsValid(element) ? element : oid,
					   .typmod = typmod,
					   .array = OidIsValid(element)};
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type.builtin));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type.builtin);
	type.name = pstrdup(NameStr(((Form_pg_type) GETSTRUCT(tuple))->typname));
	ReleaseSysCache(tuple);
	return type;
}

ColumnType
type_of_user(UserType *user, int32 typmod, bool array)
{
	return (ColumnType){.name = user->object.name,
						.user = user,
						.typmod = typmod,
						.array = array,
						.collation = user->base.collation};
}

/*
 * Compute a typmod, or -1 if there is none.  For a type that is not built in we
 * cannot call the typmod input function, so we use the first modifier.
 */
static int32
read_modifiers(Oid builtin, const List *modifiers)
{
	Oid reader = OidIsValid(builtin) ? get_typmodin(builtin) : InvalidOid;
	Datum *words = palloc(list_length(modifiers) * sizeof(Datum));
	const ListCell *cell;
	Datum typmod;

	foreach (cell, modifiers)
	{
		const char *word = constant_text(lfirst(cell));

		if (word == NULL)
			return -1;
		words[foreach_current_index(cell)] = CStringGetDatum(word);
	}
	if (modifiers == NIL)
		return -1;
	if (!OidIsValid(reader))
		return (int32) strtol(DatumGetCString(words[0]), NULL, 10);

	if (!try_call(reader,
				  PointerGetDatum(construct_array(words, list_length(modifiers),
												  CSTRINGOID, -2, false,
												  TYPALIGN_CHAR)),
				  InvalidOid, &typmod))
		return -1;
	return DatumGetInt32(typmod);
}

/* Return the OID of a type in pg_catalog, or InvalidOid. */
static Oid
find_builtin(QualifiedName name)
{
	if (name.schema != NULL && strcmp(name.schema, "pg_catalog") != 0)
		return InvalidOid;
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
						   CStringGetDatum(name.name),
						   ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
}

/* Resolve a type name.  The result's strings are in the model's memory. */
ColumnType
type_from_name(Model *model, const TypeName *name, const CollateClause *collate)
{
	QualifiedName qualified = name_of_list(name->names);
	Oid builtin = find_builtin(qualified);
	int32 typmod = read_modifiers(builtin, name->typmods);
	ColumnType type = {.typmod = -1};

	if (name->pct_type)
		return type;
	if (OidIsValid(builtin))
	{
		type = type_of_builtin(builtin, typmod);
		type.name = model_string(model, type.name);
	}
	else
		type = type_of_user(ensure_object(model, OBJECT_TYPE, qualified),
							typmod, false);
	type.array |= name->arrayBounds != NIL;

	if (collate != NULL)
	{
		const char *collation = strVal(llast(collate->collname));

		type.collation = strcmp(collation, "default") == 0
							 ? NULL
							 : model_string(model, collation);
	}
	return type;
}

/* Return the type as a domain whose base type is known, or NULL. */
static inline UserType *
as_domain(ColumnType type)
{
	return !type.array && type.user != NULL && type.user->base.name != NULL
			   ? type.user
			   : NULL;
}

/*
 * Return a domain's base type, at any depth.  Other types, including arrays of
 * a domain, are returned unchanged.
 */
ColumnType
type_base(ColumnType type)
{
	const char *collation = type.collation;

	while (as_domain(type) != NULL)
		type = type.user->base;
	type.collation = collation;
	return type;
}

/* Is it a domain with NOT NULL or a CHECK constraint, at any depth? */
bool
type_is_constrained(ColumnType type)
{
	for (UserType *domain; (domain = as_domain(type)) != NULL;
		 type = domain->base)
	{
		if (domain->not_null ||
			next_object(domain->object.parts, OBJECT_DOMCONSTRAINT,
						&(int){0}) != NULL)
			return true;
	}
	return false;
}

/*
 * Return a domain's default, or NULL.  We need not look at its base type, whose
 * default was copied when the domain was created.
 */
Term *
type_default(ColumnType type)
{
	return as_domain(type) != NULL ? type.user->default_value : NULL;
}

/* Compare types, ignoring collation.  An unknown type equals nothing. */
bool
types_equal(ColumnType a, ColumnType b)
{
	return a.name != NULL && b.name != NULL && a.builtin == b.builtin &&
		   a.user == b.user && a.typmod == b.typmod && a.array == b.array;
}

/* Write a type as SQL, without its collation. */
const char *
type_sql(ColumnType type)
{
	const char *name;

	if (type.name == NULL)
		return "unknown";
	if (OidIsValid(type.builtin))
		name = format_type_with_typemod(type.builtin, type.typmod);
	else if (type.typmod >= 0)
		name = psprintf("%s(%d)", object_sql_name(&type.user->object),
						type.typmod);
	else
		name = object_sql_name(&type.user->object);
	return type.array ? psprintf("%s[]", name) : name;
}

/*
 * Does ADD COLUMN with type_sql() give exactly this type, without a rewrite? We
 * do not know how an extension's type writes its modifiers.
 */
bool
type_can_be_added(ColumnType type)
{
	if (type.name == NULL || type.collation != NULL ||
		type_is_constrained(type))
		return false;
	return OidIsValid(type.builtin) || type.user->is_enum ||
		   type.user->object.kind == OBJECT_DOMAIN;
}
