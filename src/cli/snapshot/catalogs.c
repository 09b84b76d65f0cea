/*
 * catalogs.c
 *		Reading the schema of the user's database, as any role.
 *
 * pg_dump would need SELECT on every table, and to be as new as the server. The
 * catalogs are open to any role, so we have the server write SQL from those.
 * Here we only put its statements in an order in which they can run.
 */
#include "postgres_fe.h"

#include "lib/stringinfo.h"

#include "cli/base/array.h"
#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/snapshot/catalogs.h"
#include "cli/snapshot/sql/sql.h"

/* Describing a view or an expression waits for a lock on its tables. */
#define LOCK_TIMEOUT "5s"
#define LOCK_NOT_AVAILABLE "55P03"

/*
 * With these, no setting of the role's changes the text that we get.  They are
 * local, so that they also work through a pooler.
 */
static const char settings[] = "SET LOCAL search_path = pg_catalog, pg_temp;"
							   "SET LOCAL standard_conforming_strings = on;"
							   "SET LOCAL quote_all_identifiers = off;"
							   "SET LOCAL DateStyle = ISO;"
							   "SET LOCAL IntervalStyle = postgres;"
							   "SET LOCAL TimeZone = UTC;"
							   "SET LOCAL extra_float_digits = 3;"
							   "SET LOCAL bytea_output = hex;"
							   "SET LOCAL jit = off;"
							   "SET LOCAL lock_timeout = '" LOCK_TIMEOUT "'";

/* The next views after OID $1, as members of a JSON object, and the last OID */
static const char views_query[] =
	"SELECT string_agg(format('\"%s\": %s,', oid, to_json(coalesce(pg_get_viewdef(oid), ''))), ''), max(oid)"
	" FROM (SELECT oid FROM pg_class WHERE relkind IN ('v', 'm') AND relpersistence <> 't'"
	"  AND oid > $1 ORDER BY oid LIMIT 100) AS batch";

/* An object of the database.  Most that pg_depend lists have no statement. */
typedef struct CatalogObject
{
	int64 id; /* its catalog's OID and its own */
	const char *statement;
	Array needs; /* the CatalogObjects that must be created before it */
	int next;	 /* how many of those append_object() has seen to */
	bool is_reached;
	int position; /* of its statement in the query's order, or 0 */
} CatalogObject;

PGresult *
catalogs_query(PGconn *connection, const char *query, const char *const *values)
{
	PGresult *result = query_send(connection, query, values);

	if (result_has_sqlstate(result, LOCK_NOT_AVAILABLE))
		fail("could not read the schema of database \"%s\": a table was locked "
			 "for " LOCK_TIMEOUT "\n"
			 "Try again when no migration is running.",
			 PQdb(connection));
	if (PQresultStatus(result) != PGRES_TUPLES_OK &&
		PQresultStatus(result) != PGRES_COMMAND_OK)
		fail("could not read the schema of database \"%s\": %s",
			 PQdb(connection), PQerrorMessage(connection));
	return result;
}

static int
compare_ids(const void *a, const void *b)
{
	int64 first = (*(CatalogObject *const *) a)->id;
	int64 second = (*(CatalogObject *const *) b)->id;

	return (first > second) - (first < second);
}

static int
compare_positions(const void *a, const void *b)
{
	return (*(CatalogObject *const *) a)->position -
		   (*(CatalogObject *const *) b)->position;
}

/* Find the object whose number is in a result, or return NULL. */
static CatalogObject *
object_at(const Array *objects, const PGresult *result, int row, int column)
{
	CatalogObject key = {strtoll(PQgetvalue(result, row, column), NULL, 10)};

	return array_search(objects, &key, compare_ids);
}

/*
 * Return the CatalogObjects that need another, sorted by id.  Each has its
 * statement, and what it needs in the order of the statements.
 */
static Array
link_objects(const PGresult *definitions, const PGresult *dependencies)
{
	Array all = {0};
	Array objects = {0};

	for (int i = 0; i < 2 * PQntuples(dependencies); i++)
	{
		CatalogObject *object = pg_malloc0(sizeof(CatalogObject));

		object->id = strtoll(PQgetvalue(dependencies, i / 2, i % 2), NULL, 10);
		array_append(&all, object);
	}
	array_sort(&all, compare_ids);
	for (int i = 0; i < all.count; i++)
		if (i == 0 || compare_ids(&all.items[i - 1], &all.items[i]) != 0)
			array_append(&objects, all.items[i]);

	for (int row = 0; row < PQntuples(definitions); row++)
	{
		CatalogObject *object = object_at(&objects, definitions, row, 0);

		if (object == NULL)
			continue;
		object->statement = PQgetvalue(definitions, row, 1);
		object->position = row + 1;
	}
	for (int row = 0; row < PQntuples(dependencies); row++)
		array_append(&object_at(&objects, dependencies, row, 0)->needs,
					 object_at(&objects, dependencies, row, 1));
	for (int i = 0; i < objects.count; i++)
		array_sort(&((CatalogObject *) objects.items[i])->needs,
				   compare_positions);
	return objects;
}

/*
 * Append an object's statement, after those of the objects that it needs.  A
 * chain of those can be of any length, so we keep our own stack.
 */
static void
append_object(StringInfo sql, CatalogObject *first)
{
	Array stack = {0};

	if (!first->is_reached)
		array_append(&stack, first);
	while (stack.count > 0)
	{
		CatalogObject *object = stack.items[stack.count - 1];

		object->is_reached = true;
		if (object->next < object->needs.count)
		{
			CatalogObject *needed = object->needs.items[object->next++];

			if (!needed->is_reached)
				array_append(&stack, needed);
			continue;
		}
		if (object->statement != NULL)
			appendStringInfo(sql, "%s;\n", object->statement);
		stack.count--;
	}
	pg_free(stack.items);
}

/*
 * Return the query of each view, as a JSON object by OID.  Describing a view
 * locks its tables until the transaction ends, and thousands of locks would
 * fill the server's lock table.  So we go in batches, and roll back after each.
 */
static char *
read_views(PGconn *connection)
{
	const char *last = "16383";
	StringInfoData views;

	initStringInfo(&views);
	catalogs_query(connection, "SAVEPOINT batch", NULL);
	while (last != NULL)
	{
		PGresult *batch = catalogs_query(connection, views_query,
										 (const char *[]){last, NULL});

		catalogs_query(connection, "ROLLBACK TO batch", NULL);
		appendStringInfoString(&views, PQgetvalue(batch, 0, 0));
		last = result_text(batch, 0, 1);
	}
	return psprintf("{%s\"\": null}", views.data);
}

char *
catalogs_read(PGconn *connection, bool only_to_lint)
{
	PGresult *path;
	PGresult *definitions;
	Array objects;
	StringInfoData sql;

	catalogs_query(connection,
				   "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", NULL);
	path = catalogs_query(connection, search_path_sql, NULL);
	catalogs_query(connection, settings, NULL);
	definitions =
		catalogs_query(connection, definitions_sql,
					   (const char *[]){only_to_lint ? "true" : "false",
										read_views(connection), NULL});
	objects = link_objects(definitions,
						   catalogs_query(connection, dependencies_sql, NULL));

	initStringInfo(&sql);
	appendStringInfoString(
		&sql, "SELECT pg_catalog.set_config('search_path', '', false);\n"
			  "SET check_function_bodies = off;\n");
	for (int row = 0; row < PQntuples(definitions); row++)
	{
		CatalogObject *object = object_at(&objects, definitions, row, 0);

		if (object != NULL)
			append_object(&sql, object);
		else
			appendStringInfo(&sql, "%s;\n", PQgetvalue(definitions, row, 1));
	}
	if (PQntuples(path) > 0)
		appendStringInfo(&sql, "%s;\n", PQgetvalue(path, 0, 0));
	return sql.data;
}
