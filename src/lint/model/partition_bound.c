/*
 * partition_bound.c
 *		What a partition's bound asks of a row, as a Term.
 *
 * Beyond one plain key column the Term is opaque, and nothing proves it.
 */
#include "postgres.h"

#include "lint/model/partition_bound.h"
#include "lint/model/term.h"

/* The column that is a table's whole partition key, or NULL */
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

/* An open end is NULL. */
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

/* The grammar takes MINVALUE and MAXVALUE for column names. */
static Term *
read_end(Model *model, const List *values)
{
	return IsA(linitial(values), ColumnRef)
			   ? NULL
			   : term_from_raw(model, NULL, linitial(values));
}

/* NULL for a default partition, whose bound is made by its siblings' */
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

static Term *
known_bound(const Table *partition)
{
	return partition->bound != NULL ? partition->bound
									: term_make(TERM_OTHER, NULL, NIL);
}

/* A default partition takes what no sibling does. */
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

/* All that a partition's rows must satisfy, or NULL if any row will do */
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
