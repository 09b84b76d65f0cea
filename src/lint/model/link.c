/*
 * link.c
 *		Setting the fields of objects that make them depend on other objects.
 *
 * Both the catalog reader and the DDL code build the model with these.
 */
#include "postgres.h"

#include "lint/model/arena.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/term.h"
#include "lint/model/unique_keys.h"

/* Set a column's type, and make the column depend on a user's type. */
void
column_set_type(Model *model, Column *column, ColumnType type)
{
	object_use_nothing(&column->object);
	column->type = type;
	object_use(model, &column->object, (Object *) type.user);
}

/*
 * Set a column's default to a copy of "value", which may be NULL.  A default
 * that names other objects gets an OBJECT_DEFAULT to hold those dependencies,
 * so that a cascade drops the default and not the column.
 */
void
column_set_default(Model *model, Column *column, const Term *value)
{
	Object *old = object_find(model, OBJECT_DEFAULT, &column->object, "");

	if (old != NULL)
		object_remove(model, old);
	column->default_value = value != NULL && value->kind != TERM_NULL
								? term_keep(model, value)
								: NULL;
	if (column->default_value != NULL &&
		term_objects(value, OBJECT_ANY, NIL) != NIL)
		term_depend(model,
					object_make(model, OBJECT_DEFAULT, &column->object, ""),
					value);
}

/* Record what a constraint uses, once its fields are set. */
void
constraint_link(Model *model, TableConstraint *constraint)
{
	Object *user = &constraint->object;

	foreach_object (Object, column, constraint->columns, OBJECT_COLUMN)
		object_use(model, user, column);
	foreach_object (Object, column, constraint->referenced_columns,
					OBJECT_COLUMN)
		object_use(model, user, column);
	term_depend(model, user, constraint->check);
	if (constraint->referenced != NULL)
	{
		object_use(model, user, &constraint->referenced->object);
		object_use(model, user,
				   (Object *) find_key(constraint->referenced,
									   constraint->referenced_columns));
	}
}

/* Add a copy of a key expression or a predicate to an index. */
void
index_keep_term(Model *model, TableIndex *index, const Term *term)
{
	index->terms = model_append(model, index->terms, term_keep(model, term));
}

/* Attach a partition's index, so that it is dropped with the parent index. */
void
index_attach(Model *model, TableIndex *index, TableIndex *parent)
{
	index->parent = parent;
	object_use(model, &index->object, &parent->object);
}

/*
 * Would making "parent" the parent of "child" form an inheritance cycle?  The
 * server would refuse it, and our loops over parents would never end.
 */
bool
makes_circle(Table *child, Table *parent)
{
	/* table_family() skips dropped tables, so follow the parent links too. */
	for (const Table *above = parent; above != NULL; above = above->parent)
	{
		if (above == child)
			return true;
	}
	return list_member_ptr(table_family(child, true), parent);
}

/* Make a table a child or a partition of another, unless that forms a cycle. */
void
table_inherit(Model *model, Table *child, Table *parent)
{
	if (makes_circle(child, parent))
		return;
	child->parent = parent;
	parent->children = model_append(model, parent->children, child);
	object_use(model, &child->object, &parent->object);
}

void
table_disinherit(Table *child, Table *parent)
{
	parent->children = arena_remove(parent->children, child);
	object_unuse(&child->object, &parent->object);
	child->parent = NULL;
}
