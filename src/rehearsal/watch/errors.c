/*
 * errors.c
 *		Observing the errors of a statement, including those that it catches.
 *
 * When a constraint refuses a row, the command must know whether our made-up
 * values are the cause.  So we list the constraint's columns.  We must do that
 * as the error is raised, since a new constraint is rolled back with it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "rehearsal/watch/assignments.h"
#include "rehearsal/watch/errors.h"
#include "rehearsal/watch/events.h"
#include "rehearsal/watch/skips.h"

static bool has_error;

/* The WatchEvents for the last error, if that was a constraint's refusal */
static List *refusal;

/*
 * Add a column to a list.  A partition's may be written through its parent's.
 */
static List *
with_column(List *columns, Oid relid, AttrNumber number)
{
	WatchEvent *event = palloc(sizeof(WatchEvent));

	*event = (WatchEvent){EVENT_DEPENDS, relid, number};
	if (get_rel_relispartition(relid))
	{
		Oid parent = get_partition_parent(relid, true);

		columns =
			with_column(columns, parent,
						get_attnum(parent, get_attname(relid, number, false)));
	}
	return lappend(columns, event);
}

/* List the columns that a constraint or an index uses, in any table. */
static List *
columns_used_by(Oid catalog, Oid object)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	List *columns = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(catalog));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(dependencies, DependDependerIndexId, true, NULL,
							  lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(tuple);

		if (form->refobjsubid > 0)
			columns = with_column(columns, form->refobjid, form->refobjsubid);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return columns;
}

/* List the columns of the constraint that an error names, or NIL if unknown. */
static List *
columns_at_fault(const ErrorData *error, Oid schema, Oid relid)
{
	Oid constraint;

	if (error->constraint_name == NULL)
		return error->column_name && get_attnum(relid, error->column_name) > 0
				   ? with_column(NIL, relid,
								 get_attnum(relid, error->column_name))
				   : NIL;
	constraint =
		get_relation_constraint_oid(relid, error->constraint_name, true);
	return OidIsValid(constraint)
			   ? columns_used_by(ConstraintRelationId, constraint)
			   : columns_used_by(
					 RelationRelationId,
					 get_relname_relid(error->constraint_name, schema));
}

/* Can a trigger change a row before the table's constraints see it? */
static bool
has_before_trigger(Oid relid)
{
	Relation table = RelationIdGetRelation(relid);
	bool found =
		table->trigdesc != NULL && (table->trigdesc->trig_insert_before_row ||
									table->trigdesc->trig_update_before_row);

	RelationClose(table);
	return found;
}

List *
errors_refused_columns(const ErrorData *error, bool is_ddl)
{
	Oid schema;
	Oid relid;
	List *columns;

	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) !=
			ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		error->schema_name == NULL || error->table_name == NULL)
		return NIL;
	schema = get_namespace_oid(error->schema_name, true);
	relid = get_relname_relid(error->table_name, schema);
	if (!OidIsValid(relid) || (!is_ddl && has_before_trigger(relid)))
		return NIL;

	columns = columns_at_fault(error, schema, relid);
	foreach_ptr (const WatchEvent, column, columns)
		if (get_attgenerated(column->oid, column->number))
			return NIL;
	return columns;
}

/*
 * List the events for an error, if it is a constraint's refusal.  A constant
 * that the statement stores does not make a duplicate certain, since it may
 * match just one row.
 */
static List *
describe_refusal(const ErrorData *error, bool is_ddl)
{
	static WatchEvent refused = {EVENT_REFUSED};
	List *columns = errors_refused_columns(error, is_ddl);
	List *events = columns != NIL ? list_make1(&refused) : NIL;
	bool trusts_constants = !is_ddl &&
							error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION &&
							error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION;

	foreach_ptr (WatchEvent, column, columns)
	{
		if (!trusts_constants ||
			strcmp(get_rel_name(column->oid), error->table_name) != 0 ||
			assignment_source(column->oid, column->number) != VALUE_CONSTANT)
			events = lappend(events, column);
	}
	return events;
}

/* Is it the error for a name that is taken, or for a second primary key? */
static bool
is_duplicate_name(int code)
{
	return code == ERRCODE_DUPLICATE_COLUMN ||
		   code == ERRCODE_DUPLICATE_FUNCTION ||
		   code == ERRCODE_DUPLICATE_OBJECT ||
		   code == ERRCODE_DUPLICATE_SCHEMA ||
		   code == ERRCODE_DUPLICATE_TABLE ||
		   code == ERRCODE_INVALID_TABLE_DEFINITION;
}

void
errors_note(const ErrorData *error, const Node *ddl)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
	MemoryContext caller = MemoryContextSwitchTo(events_context());

	refusal = describe_refusal(error, ddl != NULL);
	MemoryContextSwitchTo(caller);

	/* A grant may work in the real database, whose roles we do not know. */
	if (ddl != NULL && (IsA(ddl, GrantStmt) || IsA(ddl, GrantRoleStmt)))
		return;
	has_error = true;

	/* These errors are harmless if the schema is as the statements ask. */
	if (ddl != NULL && (is_duplicate_name(error->sqlerrcode) ||
						drops_or_renames(ddl) || IsA(ddl, CommentStmt)))
		skips_add_undone();
	else if (ddl != NULL ||
			 category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		event_add((WatchEvent){EVENT_ERROR,
							   .name = unpack_sql_state(error->sqlerrcode),
							   .text = error->message});
}

bool
errors_any(void)
{
	return has_error;
}

void
errors_report(void)
{
	foreach_ptr (const WatchEvent, event, refusal)
		event_add(*event);
	refusal = NIL;
	has_error = false;
}
