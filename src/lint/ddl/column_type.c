/*
 * column_type.c
 *		ALTER COLUMN TYPE.
 *
 * Even when the table is not rewritten, the server drops and recreates
 * everything that depends on the column.  It reuses an index only if
 * CheckIndexCompatible() allows, and skips validating a foreign key only if its
 * equality operator is unchanged.  It always validates checks again.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "lint/ddl/column.h"
#include "lint/ddl/column_type.h"
#include "lint/ddl/session.h"
#include "lint/ddl/type_conversion.h"
#include "lint/model/link.h"
#include "lint/model/type.h"

/*
 * Is a USING expression just the column itself, perhaps under casts that need
 * no rewrite?  If so, set *type to the expression's type.
 */
static bool
relabels_column(Model *model, const Column *column, const Node *using,
				ColumnType *type, const char **assumption)
{
	check_stack_depth();
	*type = column->type;

	if (using == NULL)
		return true;
	if (IsA(using, ColumnRef))
	{
		Node *last = llast(((const ColumnRef *) using)->fields);

		return IsA(last, String) &&
			   strcmp(strVal(last), column->object.name) == 0;
	}
	if (IsA(using, CollateClause))
		return relabels_column(model, column,
							   ((const CollateClause *) using)->arg, type,
							   assumption);
	if (IsA(using, TypeCast))
	{
		const TypeCast *cast = (const TypeCast *) using;
		ColumnType inner;

		*type = type_from_name(model, cast->typeName, NULL);
		return relabels_column(model, column, cast->arg, &inner, assumption) &&
			   conversion_is_free(model, inner, *type, assumption);
	}
	return false;
}

/*
 * Do two types use the same btree operator class?  One that is polymorphic, as
 * for arrays and enums, counts only if the type is exactly the same.
 */
static bool
same_operator_class(ColumnType old, ColumnType new)
{
	ColumnType old_base = type_base(old);
	ColumnType new_base = type_base(new);

	if (old.builtin == new.builtin && old.user == new.user)
		return true;
	return !old_base.array && OidIsValid(old_base.builtin) &&
		   OidIsValid(new_base.builtin) &&
		   GetDefaultOpClass(old_base.builtin, BTREE_AM_OID) ==
			   GetDefaultOpClass(new_base.builtin, BTREE_AM_OID);
}

static bool
same_collation(ColumnType a, ColumnType b)
{
	return strcmp(a.collation != NULL ? a.collation : "",
				  b.collation != NULL ? b.collation : "") == 0;
}

/*
 * An index with a polymorphic operator class is reused only if it stores the
 * column's own type.  GIN stores elements, and hash stores hashes.
 */
static bool
stores_another_type(const TableIndex *index, ColumnType type)
{
	ColumnType base = type_base(type);

	return (base.array || (base.user != NULL && base.user->is_enum) ||
			type_is_range(base.builtin)) &&
		   (strcmp(index->method, "gin") == 0 ||
			strcmp(index->method, "hash") == 0);
}

/* Can the index be reused without a rebuild?  See CheckIndexCompatible(). */
static bool
index_survives(const TableIndex *index, const Column *column, ColumnType old)
{
	if (index->has_expressions || index->partial || !index->valid ||
		object_table(&index->object)->partitioned)
		return false;
	return !list_member_ptr(index->columns, column) ||
		   (same_operator_class(old, column->type) &&
			!stores_another_type(index, old) &&
			(index->own_collation || same_collation(old, column->type)));
}

/*
 * Must an index or constraint on the column be rebuilt or validated in a pass
 * of its own?  A rewrite already covers the table's indexes and checks.
 */
static bool
is_redone(const Object *user, const Column *column, ColumnType old,
		  bool rewritten)
{
	const TableConstraint *constraint = (const TableConstraint *) user;

	if (user->kind == OBJECT_INDEX)
		return !rewritten &&
			   !index_survives((const TableIndex *) user, column, old);
	if (user->kind != OBJECT_TABCONSTRAINT || !constraint->valid)
		return false;
	if (constraint->type == CONSTR_FOREIGN)
		return rewritten || !same_operator_class(old, column->type);
	return constraint->type == CONSTR_CHECK && !rewritten;
}

/*
 * Record the work and the locks that a type change needs for the column's
 * indexes and constraints.
 */
static void
note_dependent_work(Model *model, Column *column, ColumnType old, Work work,
					bool rewritten)
{
	foreach_object (Object, user, column->object.users, OBJECT_ANY)
	{
		work.subject = user;
		work.table = object_table(user);
		work.kind = user->kind == OBJECT_INDEX ? WORK_INDEX : WORK_VALIDATION;
		if (is_redone(user, column, old, rewritten))
			note_work(model, work);
	}

	foreach_object (TableConstraint, key, column->object.users,
					OBJECT_TABCONSTRAINT)
	{
		if (key->referenced == NULL)
			continue;
		lock_family(model, object_table(&key->object), AccessExclusiveLock);
		lock_family(model, key->referenced, AccessExclusiveLock);
	}
}

void
apply_retype(Model *model, Column *column, AlterTableCmd *command)
{
	ColumnDef *definition = castNode(ColumnDef, command->def);
	ColumnType new =
		type_from_name(model, definition->typeName, definition->collClause);
	ColumnType old = column->type;
	Work work = {WORK_REWRITE, CAUSE_TYPE_CHANGE, object_table(&column->object),
				 &column->object, (Node *) command};
	List *family = column_family(model, column);
	ColumnType given;
	bool relabelled = relabels_column(model, column, definition->raw_default,
									  &given, &work.assumption);
	bool rewritten = !column->is_virtual &&
					 (!relabelled ||
					  !conversion_is_free(model, given, new, &work.assumption));

	note_change(model, CHANGE_RETYPE, column, command)->old_type = old;
	if (rewritten)
		note_work(model, work);
	if (!relabelled && !IsA(definition->raw_default, TypeCast))
		column->unfilled = false;

	foreach_object (Column, member, family, OBJECT_COLUMN)
	{
		column_set_type(model, member, new);
		note_dependent_work(model, member, old, work, rewritten);
	}
}
