/*
 * partition_bound.c
 *		A partition's bound, as a Term that its rows must satisfy.
 *
 * We handle only a partition key that is one plain column.  Any other bound
 * becomes a TERM_OTHER, which no constraint can be shown to imply.
 */
#include "postgres.h"

#include "lint/model/partition_bound.h"
#include "lint/model/term.h"

/* Return the partition key if it is one plain column, else NULL. */
Column *
partition_column(const Table *parent)
{
	return list_length(parent->partition_key) == 1
			   ? linitial(parent->partition_key)
			   : NULL;
}

static Term *
comparison(Column *key, const char *name, Term *value)
{
	return term_make(TERM_OPERATOR, name,
					 list_make2(term_of_column(key), value));
}

/* Build the constraint of a list partition, whose values may include a null. */
Term *
bound_of_list(Column *key, const List *values)
{
	Term *any = term_make(TERM_OR, NULL, NIL);
	bool takes_null = false;

	foreach_ptr (Term, term, values)
	{
		if (term->kind == TERM_NULL)
			takes_null = true;
		else
			any->arguments =
				lappend(any->arguments, comparison(key, "=", term));
	}
	return term_make(
		takes_null ? TERM_OR : TERM_AND, NULL,
		list_make2(term_null_test(term_of_column(key), false, takes_null),
				   any));
}

/* Build a range partition's bound.  Pass NULL for MINVALUE or MAXVALUE. */
Term *
bound_of_range(Column *key, Term *lower, Term *upper)
{
	List *parts = list_make1(term_not_null(key));

	if (lower != NULL)
		parts = lappend(parts, comparison(key, ">=", lower));
	if (upper != NULL)
		parts = lappend(parts, comparison(key, "<", upper));
	return term_make(TERM_AND, NULL, parts);
}

/*
 * Read one end of a range.  MINVALUE and MAXVALUE, which the grammar parses as
 * column names, give NULL.
 */
static Term *
read_end(Model *model, const List *values)
{
	return IsA(linitial(values), ColumnRef)
			   ? NULL
			   : term_from_raw(model, NULL, linitial(values));
}

/*
 * Convert a FOR VALUES clause.  Returns NULL for a default partition, whose
 * bound depends on its siblings.
 */
Term *
bound_from_raw(Model *model, const Table *parent,
			   const PartitionBoundSpec *bound)
{
	Column *key = partition_column(parent);
	List *values = NIL;

	if (bound->is_default)
		return NULL;
	if (key != NULL && bound->lowerdatums != NIL)
		return bound_of_range(key, read_end(model, bound->lowerdatums),
							  read_end(model, bound->upperdatums));
	if (key == NULL || bound->listdatums == NIL)
		return term_make(TERM_OTHER, NULL, NIL);

	foreach_ptr (Node, raw, bound->listdatums)
		values = lappend(values, term_from_raw(model, NULL, raw));
	return bound_of_list(key, values);
}

/*
 * Return a partition's constraint, or if that is unknown, a Term that proves
 * nothing.
 */
static Term *
known_bound(const Table *partition)
{
	return partition->bound != NULL ? partition->bound
									: term_make(TERM_OTHER, NULL, NIL);
}

/* A default partition's rows must satisfy none of its siblings' bounds. */
static List *
default_conditions(const Table *partition)
{
	List *conditions = NIL;

	if (partition->parent->object.assumed)
		return list_make1(term_make(TERM_OTHER, NULL, NIL));
	foreach_object (Table, sibling, partition->parent->children, OBJECT_ANY)
	{
		if (sibling != partition)
			conditions = lappend(
				conditions,
				term_make(TERM_NOT, NULL, list_make1(known_bound(sibling))));
	}
	return conditions;
}

/*
 * Return the whole condition on a partition's rows, including its ancestors'
 * bounds, or NULL if there is none.
 */
Term *
bound_with_ancestors(const Table *partition)
{
	List *conditions = NIL;

	for (; partition->parent != NULL; partition = partition->parent)
	{
		if (partition->is_default_partition)
			conditions = list_concat(conditions, default_conditions(partition));
		else
			conditions = lappend(conditions, known_bound(partition));
	}
	return conditions != NIL ? term_make(TERM_AND, NULL, conditions) : NULL;
}
