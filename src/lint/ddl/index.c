/*
 * index.c
 *		Creating indexes, including those that partitions inherit.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_target.h"

#include "lint/ddl/create.h"
#include "lint/ddl/index.h"
#include "lint/ddl/session.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"

/* List the words from which the server would build the index's name. */
List *
index_words(const List *elements)
{
	List *words = NIL;

	foreach_ptr (IndexElem, element, elements)
	{
		char *word = element->name != NULL ? element->name
										   : FigureIndexColname(element->expr);

		words = lappend(words, word != NULL ? word : "expr");
	}
	return words;
}

/* Does an index element have a collation other than its column's? */
static bool
overrides_collation(const IndexElem *element, const Term *term)
{
	const char *own;

	if (element->collation == NIL || term->kind != TERM_COLUMN)
		return false;
	own = ((Column *) term->object)->type.collation;
	return strcmp(strVal(llast(element->collation)),
				  own != NULL ? own : "default") != 0;
}

/*
 * Record an element's dependencies.  Returns its column, or NULL if it is an
 * expression.
 */
static Column *
use_element(Model *model, TableIndex *index, const IndexElem *element)
{
	Table *table = object_table(&index->object);
	Term *term = element->name != NULL
					 ? term_of_column(ensure_part(
						   model, OBJECT_COLUMN, &table->object, element->name))
					 : term_from_raw(model, table, element->expr);

	term_depend(model, &index->object, term);
	index->own_collation |= overrides_collation(element, term);
	if (term->kind == TERM_COLUMN &&
		(element->name != NULL || IsA(element->expr, ColumnRef)))
		return (Column *) term->object;
	index->has_expressions = true;
	index_keep_term(model, index, term);
	return NULL;
}

/*
 * Give a new index its method, columns and predicate, and record what it uses.
 */
void
index_define(Model *model, TableIndex *index, const char *method,
			 const List *keys, const List *included, Node *predicate)
{
	index->valid = true;
	index->method = method != NULL ? model_string(model, method) : "btree";
	foreach_ptr (IndexElem, element, keys)
		index->columns = model_append(model, index->columns,
									  use_element(model, index, element));
	foreach_ptr (IndexElem, each, included)
		use_element(model, index, each);

	index->partial = predicate != NULL;
	if (index->partial)
	{
		Term *term =
			term_from_raw(model, object_table(&index->object), predicate);

		term_depend(model, &index->object, term);
		index_keep_term(model, index, term);
	}
}

/*
 * Return the column of the same name in another table.  Any other object is
 * returned as it is.
 */
static Object *
counterpart(Model *model, Table *table, Object *object)
{
	return object != NULL && object->kind == OBJECT_COLUMN
			   ? ensure_part(model, OBJECT_COLUMN, &table->object, object->name)
			   : object;
}

/* Return the constraint that an index enforces, or NULL. */
TableConstraint *
index_constraint(Model *model, const TableIndex *index)
{
	TableConstraint *constraint = object_find(
		model, OBJECT_TABCONSTRAINT, index->object.owner, index->object.name);

	return constraint != NULL && constraint->index == index ? constraint : NULL;
}

/* Return the word that one of an index's expressions adds to its name. */
static const char *
expression_word(const TableIndex *index, int position)
{
	const Term *term = position < list_length(index->terms)
						   ? list_nth(index->terms, position)
						   : NULL;

	return term && term->kind == TERM_CALL && term->text ? term->text : "expr";
}

/* Give a table an index like another's, with its constraint if it has one. */
TableIndex *
index_copy(Model *model, Table *table, const TableIndex *source)
{
	TableConstraint *key = index_constraint(model, source);
	const char *label = key == NULL					  ? "idx"
						: key->type == CONSTR_PRIMARY ? "pkey"
						: key->type == CONSTR_UNIQUE  ? "key"
													  : "excl";
	List *columns = NIL;
	List *words = NIL;
	int expressions = 0;
	TableIndex *index;
	Object header;

	foreach_ptr (Object, object, source->columns)
	{
		Object *column = counterpart(model, table, object);

		columns = model_append(model, columns, column);
		words = lappend(
			words,
			unconstify(char *, column != NULL
								   ? column->name
								   : expression_word(source, expressions++)));
	}

	index = object_make(model, OBJECT_INDEX, &table->object,
						choose_name(model, OBJECT_INDEX, &table->object,
									strcmp(label, "pkey") == 0 ? NIL : words,
									label));
	header = index->object;
	*index = *source;
	index->object = header;
	index->object.assumed = source->object.assumed;
	index->columns = columns;
	index->parent = NULL;
	foreach_object (Object, used, source->object.uses, OBJECT_ANY)
	{
		if (used->kind != OBJECT_INDEX)
			object_use(model, &index->object, counterpart(model, table, used));
	}

	if (key != NULL)
	{
		TableConstraint *copy = object_make(model, OBJECT_TABCONSTRAINT,
											&table->object, index->object.name);

		*copy = (TableConstraint){copy->object, key->type, .valid = true,
								  .columns = columns, .index = index};
		constraint_link(model, copy);
	}
	return index;
}

/* Do the lists hold columns of the same names, or NULL, in the same order? */
bool
columns_correspond(const List *a, const List *b)
{
	const ListCell *left;
	const ListCell *right;

	forboth (left, a, right, b)
	{
		const Object *x = lfirst(left);
		const Object *y = lfirst(right);

		if (x == NULL || y == NULL ? x != y : strcmp(x->name, y->name) != 0)
			return false;
	}
	return list_length(a) == list_length(b);
}

/*
 * Find an index that a partition could use for its parent's index "wanted".
 * One that is already attached to another index cannot be used.
 */
static TableIndex *
index_like(Model *model, const Table *table, const TableIndex *wanted)
{
	foreach_object (TableIndex, index, table->object.parts, OBJECT_INDEX)
	{
		if (!index->object.assumed && index->valid && index->parent == NULL &&
			index->unique == wanted->unique &&
			strcmp(index->method, wanted->method) == 0 &&
			columns_correspond(index->columns, wanted->columns) &&
			terms_alike(index->terms, wanted->terms) &&
			(index_constraint(model, wanted) == NULL ||
			 index_constraint(model, index) != NULL))
			return index;
	}
	return NULL;
}

/*
 * Give a partition, and its own partitions, an index that matches the parent's,
 * reusing one if possible.  Returns true if any index has to be built.
 */
bool
index_give(Model *model, Table *partition, TableIndex *index)
{
	TableIndex *part;
	bool existed;

	check_stack_depth();
	if (index->object.assumed || partition->object.kind != OBJECT_TABLE)
		return false;

	part = index_like(model, partition, index);
	existed = part != NULL;
	if (!existed)
		part = index_copy(model, partition, index);
	index_attach(model, part, index);
	return !existed && index_spread(model, part);
}

/* Give a new index to any partitions.  Returns true if any index is built. */
bool
index_spread(Model *model, TableIndex *index)
{
	Table *table = object_table(&index->object);
	bool built = false;

	/*
	 * A partitioned table with no known partitions counts as a build, since
	 * partitions are often created by a job and not by migrations.
	 */
	if (!table->partitioned || table->children == NIL)
		return true;
	foreach_object (Table, child, table->children, OBJECT_TABLE)
		built |= index_give(model, child, index);
	return built;
}

void
apply_create_index(Model *model, IndexStmt *statement)
{
	Table *table = ensure_table(model, statement->relation);
	bool only = !statement->relation->inh &&
				(table->partitioned || table->object.assumed);
	const char *name = statement->idxname;
	TableIndex *index;

	if (statement->concurrent)
		model->step->outside_block = "CREATE INDEX CONCURRENTLY";
	if (statement->concurrent || only || !table->partitioned)
		lock_table(model, table,
				   statement->concurrent ? ShareUpdateExclusiveLock
										 : ShareLock);
	else
		lock_family(model, table, ShareLock);

	if (name == NULL)
		name = choose_name(
			model, OBJECT_INDEX, &table->object,
			index_words(list_concat_copy(statement->indexParams,
										 statement->indexIncludingParams)),
			"idx");
	else if (creation_skipped(
				 model, find_relation_in(model, table->object.owner, name),
				 statement->if_not_exists))
		return;

	index =
		note_creation(model, OBJECT_INDEX, &table->object, name, statement,
					  statement->if_not_exists || statement->idxname == NULL);
	((Change *) llast(model->step->changes))->unnamed =
		statement->idxname == NULL;
	index->unique = statement->unique;
	index->nulls_not_distinct = has_equal_nulls(statement);
	index_define(model, index, statement->accessMethod, statement->indexParams,
				 statement->indexIncludingParams, statement->whereClause);

	if (!only && index_spread(model, index))
		note_work(model, (Work){WORK_INDEX, CAUSE_CREATE_INDEX, table,
								&index->object, (Node *) statement});
}
