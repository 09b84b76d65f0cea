/*
 * old_code.c
 *		What the application version that is still running can see of the
 *		schema.
 *
 * The compatibility and phase detectors share these questions: which objects
 * old code may name, which columns its inserts must set, and which changes of
 * type it would notice.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"

#include "lint/model/describe.h"
#include "lint/model/old_code.h"
#include "lint/model/term.h"
#include "lint/model/type.h"

/*
 * The value that an expression is certain to have when a given column is null
 */
typedef enum KnownValue
{
	VALUE_ANY,
	VALUE_NULL,
	VALUE_FALSE,
	VALUE_TRUE
} KnownValue;

/* Is the object used by one of this kind, even by one that was dropped? */
static bool
ever_used_by(const Object *object, ObjectType kind)
{
	foreach_ptr (Object, each, object->users)
		if (each->kind == kind)
			return true;
	return false;
}

static bool
is_owned_by_column(const Object *sequence)
{
	return sequence->uses != NIL &&
		   ((Object *) llast(sequence->uses))->kind == OBJECT_COLUMN;
}

/* Might code that was written before this deploy name the object? */
bool
old_code_uses(const Model *model, const Object *object)
{
	if (object_is_new(model, object))
		return false;

	switch (object->kind)
	{
		case OBJECT_COLUMN:
			return !object_is_new(model, object->owner);
		case OBJECT_FUNCTION:
			return !((const Routine *) object)->returns_trigger &&
				   !ever_used_by(object, OBJECT_TRIGGER);
		case OBJECT_SEQUENCE:
			return !ever_used_by(object, OBJECT_DEFAULT) &&
				   !is_owned_by_column(object);
		case OBJECT_AGGREGATE:
		case OBJECT_DOMAIN:
		case OBJECT_EXTENSION:
		case OBJECT_FOREIGN_TABLE:
		case OBJECT_MATVIEW:
		case OBJECT_PROCEDURE:
		case OBJECT_SCHEMA:
		case OBJECT_TABLE:
		case OBJECT_TYPE:
		case OBJECT_VIEW:
			return true;
		default:
			return false;
	}
}

bool
is_routine(const Object *object)
{
	return object->kind == OBJECT_FUNCTION ||
		   object->kind == OBJECT_PROCEDURE || object->kind == OBJECT_AGGREGATE;
}

/* Like object_sql_name(), with a column's table or a routine's arguments. */
const char *
full_sql_name(const Object *object)
{
	if (object->kind == OBJECT_COLUMN)
		return psprintf("%s.%s", object_sql_name(object->owner),
						object_sql_name(object));
	if (is_routine(object))
		return psprintf("%s%s", object_sql_name(object),
						((const Routine *) object)->arguments);
	return object_sql_name(object);
}

/* Is it an ordinary table that existed before this deploy? */
bool
is_live_table(const Model *model, const Table *table)
{
	return table != NULL && table->object.kind == OBJECT_TABLE &&
		   !object_is_new(model, &table->object);
}

/* Is it a column, new or not, of a table that existed before this deploy? */
bool
is_live_column(const Model *model, const Object *object)
{
	return object->kind == OBJECT_COLUMN &&
		   is_live_table(model, object_table(object));
}

/* Return the type's UserType if it is a domain, else NULL. */
static const UserType *
domain_of(ColumnType type)
{
	if (type.array || type.user == NULL ||
		type.user->object.kind != OBJECT_DOMAIN)
		return NULL;
	return type.user;
}

/* Does an insert that leaves the column out still give it a value? */
bool
column_fills_itself(const Column *column)
{
	if (column->default_value != NULL || column->identity || column->generated)
		return true;
	for (const UserType *domain = domain_of(column->type); domain != NULL;
		 domain = domain_of(domain->base))
		if (domain->default_value != NULL)
			return true;
	return false;
}

/* Does an insert that leaves the column out fail? */
bool
column_is_required(const Column *column)
{
	bool not_null = column->not_null;

	for (const UserType *domain = domain_of(column->type); domain != NULL;
		 domain = domain_of(domain->base))
		not_null |= domain->not_null;
	return not_null && !column_fills_itself(column);
}

static KnownValue value_if_null(const Term *term, const Column *column);

/*
 * Evaluate an AND or an OR.  One argument with the "decisive" value (false for
 * AND, true for OR) settles it.  Otherwise the value is known only if all the
 * arguments agree.
 */
static KnownValue
connective_value(const Term *term, const Column *column, KnownValue decisive)
{
	KnownValue common = VALUE_ANY;
	ListCell *cell;

	foreach (cell, term->arguments)
	{
		KnownValue value = value_if_null(lfirst(cell), column);

		if (value == decisive)
			return decisive;
		common = foreach_current_index(cell) == 0 || value == common
					 ? value
					 : VALUE_ANY;
	}
	return common;
}

/* Evaluate a Term, knowing only that "column" is null. */
static KnownValue
value_if_null(const Term *term, const Column *column)
{
	KnownValue value;

	check_stack_depth();
	switch (term->kind)
	{
		case TERM_COLUMN:
			return term->object == &column->object ? VALUE_NULL : VALUE_ANY;
		case TERM_AND:
			return connective_value(term, column, VALUE_FALSE);
		case TERM_OR:
			return connective_value(term, column, VALUE_TRUE);
		case TERM_IS_NULL:
			value = value_if_null(linitial(term->arguments), column);
			return value == VALUE_NULL ? VALUE_TRUE : VALUE_ANY;
		case TERM_NOT:
			value = value_if_null(linitial(term->arguments), column);
			if (value == VALUE_TRUE || value == VALUE_FALSE)
				return value == VALUE_TRUE ? VALUE_FALSE : VALUE_TRUE;
			return value;
		default:
			return VALUE_ANY;
	}
}

/*
 * Does the constraint reject a null in this column?  A foreign key or a unique
 * key does not, and nor does a check that evaluates to null.  A primary key is
 * left out because it records a CHANGE_SET_NOT_NULL for each column.
 */
bool
constraint_forbids_null(const TableConstraint *constraint, const Column *column)
{
	if (constraint->type == CONSTR_NOTNULL)
		return list_member_ptr(constraint->columns, column);
	return constraint->check != NULL &&
		   value_if_null(constraint->check, column) == VALUE_FALSE;
}

/*
 * List the Columns in which a change forbids nulls.  If in_old_rows, consider
 * changes that check existing rows.  Otherwise consider those that apply only
 * to future rows, such as a NOT VALID constraint.
 */
List *
columns_required_by(const Change *change, bool in_old_rows)
{
	const TableConstraint *constraint = (TableConstraint *) change->object;
	List *columns = NIL;

	if (change->kind == CHANGE_SET_NOT_NULL)
		return in_old_rows ? list_make1(change->object) : NIL;
	if ((change->kind != CHANGE_CREATE && change->kind != CHANGE_VALIDATE) ||
		change->object->kind != OBJECT_TABCONSTRAINT ||
		constraint->valid != in_old_rows)
		return NIL;

	foreach_object (Column, column, constraint->columns, OBJECT_COLUMN)
		if (constraint_forbids_null(constraint, column))
			columns = lappend(columns, column);
	return columns;
}

/* A numeric's modifier holds its precision and an 11-bit signed scale. */
static int
numeric_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
}

/* How many digits does a numeric modifier allow before the point? */
int
numeric_whole_digits(int32 typmod)
{
	return ((typmod - VARHDRSZ) >> 16) - numeric_scale(typmod);
}

/* Does every value of a type under one modifier fit under another? */
static bool
modifier_widens(Oid type, int32 from, int32 to)
{
	if (from == to || to < 0)
		return true;

	switch (type)
	{
		case VARCHAROID:
		case VARBITOID:
			return from >= 0 && to > from;
		case NUMERICOID:
			return from >= 0 && numeric_scale(to) >= numeric_scale(from) &&
				   numeric_whole_digits(to) >= numeric_whole_digits(from);
		case TIMEOID:
		case TIMETZOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return to >= (from < 0 ? MAX_TIMESTAMP_PRECISION : from);
		default:
			return false;
	}
}

static bool
is_string(ColumnType type)
{
	return type.builtin == TEXTOID || type.builtin == VARCHAROID;
}

static bool
is_integer(ColumnType type)
{
	return !type.array && (type.builtin == INT2OID || type.builtin == INT4OID ||
						   type.builtin == INT8OID);
}

/* Is it one type, whatever the modifier and collation? */
static bool
same_but_for_modifier(ColumnType a, ColumnType b)
{
	if (is_string(a) && is_string(b))
		return a.array == b.array;
	a.typmod = b.typmod;
	a.collation = b.collation;
	return types_equal(a, b);
}

/*
 * Return a sentence on how a change of type breaks old code, or NULL if it does
 * not.  We compare base types, since that is how the server describes a domain
 * to its clients.
 */
const char *
retype_harm(ColumnType from, ColumnType to)
{
	if (from.name == NULL || to.name == NULL)
		return "Its old type is not known, so this is taken as a change that old code notices.";
	from = type_base(from);
	to = type_base(to);

	if (same_but_for_modifier(from, to))
	{
		if (modifier_widens(is_string(from) ? VARCHAROID : from.builtin,
							from.typmod, to.typmod))
			return NULL;
		return "Values that old code writes may now be refused, rounded or padded.";
	}
	if (is_integer(from) && is_integer(to))
	{
		if (from.builtin == INT8OID || to.builtin == INT2OID)
			return "Numbers that old code writes may no longer fit.";
		return "Drivers give old code another type, in some languages a string, and its prepared statements that return the column fail until they are prepared again.";
	}
	return "Old code reads a type that it does not expect, and the values and comparisons that it sends may be refused.";
}

static bool
has_fraction(ColumnType type)
{
	if (type.builtin == NUMERICOID)
		return type.typmod < 0 || numeric_scale(type.typmod) > 0;
	return type.builtin == FLOAT4OID || type.builtin == FLOAT8OID;
}

/* Does the cast silently truncate or round values, instead of failing? */
bool
retype_loses_data(ColumnType from, ColumnType to)
{
	from = type_base(from);
	to = type_base(to);

	if (from.builtin == TIMESTAMPOID || from.builtin == TIMESTAMPTZOID)
		return to.builtin == DATEOID || to.builtin == TIMEOID;
	if (from.builtin == NUMERICOID && to.builtin == NUMERICOID)
		return to.typmod >= 0 &&
			   (from.typmod < 0 ||
				numeric_scale(to.typmod) < numeric_scale(from.typmod));
	return has_fraction(from) && is_integer(to);
}
