/*
 * constraint.c
 *		Adding and validating a table's constraints.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/ddl/column.h"
#include "lint/ddl/constraint.h"
#include "lint/ddl/create.h"
#include "lint/ddl/index.h"
#include "lint/ddl/partition.h"
#include "lint/ddl/session.h"
#include "lint/model/link.h"
#include "lint/model/lookup.h"
#include "lint/model/state.h"
#include "lint/model/term.h"
#include "lint/model/unique_keys.h"

/* A constraint that a statement is adding */
typedef struct AddedConstraint
{
	Model *model;
	Table *table;
	Constraint *definition;
	List *names; /* Strings: the names of its columns */
	Rows rows;
	bool unenforced;
} AddedConstraint;

static List *
names_of(const List *columns)
{
	List *names = NIL;

	foreach_object (Object, column, columns, OBJECT_COLUMN)
		names = lappend(names, unconstify(char *, column->name));
	return names;
}

/*
 * Create the constraint in the model, and record what a second run would do.
 *
 * A named constraint fails on a second run.  An unnamed one is silently added
 * again under a new name, except for a primary key or NOT NULL, of which there
 * can be only one.  A constraint inside CREATE TABLE or ADD COLUMN is not
 * considered by itself, since it is created only if the table or column is.
 */
static TableConstraint *
create_constraint(const AddedConstraint *addition, const char *name)
{
	Constraint *definition = addition->definition;
	bool stands_alone =
		addition->rows == ROWS_ANY || addition->rows == ROWS_ELSEWHERE;
	bool unnamed = definition->conname == NULL &&
				   definition->indexname == NULL &&
				   definition->contype != CONSTR_PRIMARY &&
				   definition->contype != CONSTR_NOTNULL;
	TableConstraint *constraint = note_creation(
		addition->model, OBJECT_TABCONSTRAINT, &addition->table->object, name,
		definition, unnamed || !stands_alone);

	((Change *) llast(addition->model->step->changes))->unnamed =
		unnamed && stands_alone;
	constraint->type = definition->contype;
	constraint->unenforced = addition->unenforced;
	constraint->valid =
		!addition->unenforced &&
		(!definition->skip_validation || addition->rows == ROWS_NONE);
	return constraint;
}

/*
 * Return the constraint's given name, or the one that the server would choose.
 */
static const char *
name_for(const AddedConstraint *addition, ObjectType kind, const List *words,
		 const char *label)
{
	const char *name = addition->definition->conname;

	return name != NULL ? name
						: choose_name(addition->model, kind,
									  &addition->table->object, words, label);
}

/* Record the pass over the table that validates or indexes existing rows. */
static void
note_rows_read(const AddedConstraint *addition, TableConstraint *constraint,
			   WorkKind kind, WorkCause cause)
{
	if (constraint->valid && addition->rows != ROWS_NONE &&
		addition->rows != ROWS_ELSEWHERE)
		note_work(addition->model,
				  (Work){kind, cause, addition->table, &constraint->object,
						 (Node *) addition->definition});
}

/* Make a Term refer to the columns of the same names in another table. */
static void
move_columns(Model *model, Table *table, Term *term)
{
	check_stack_depth();
	if (term->kind == TERM_COLUMN)
		term->object = ensure_part(model, OBJECT_COLUMN, &table->object,
								   term->object->name);
	foreach_ptr (Term, child, term->arguments)
		move_columns(model, table, child);
}

/*
 * Give a CHECK constraint its expression, and record the columns that it uses.
 */
static void
set_check(Model *model, TableConstraint *constraint, const Term *check)
{
	List *columns;

	constraint->check = term_keep(model, check);
	move_columns(model, object_table(&constraint->object), constraint->check);
	columns = term_objects(constraint->check, OBJECT_COLUMN, NIL);
	foreach_object (Column, column, columns, OBJECT_COLUMN)
		constraint->columns = model_append(model, constraint->columns, column);
	constraint_link(model, constraint);
}

/* Copy a check constraint to another table, unless it has one of that name. */
void
constraint_copy(Model *model, Table *table, const TableConstraint *source)
{
	TableConstraint *copy;

	if (object_find(model, OBJECT_TABCONSTRAINT, &table->object,
					source->object.name) != NULL)
		return;
	copy = object_make(model, OBJECT_TABCONSTRAINT, &table->object,
					   source->object.name);
	copy->type = CONSTR_CHECK;
	copy->valid = source->valid;
	set_check(model, copy, source->check);
}

/* Add a CHECK constraint to a table, and to the descendants that inherit it. */
static void
add_check(const AddedConstraint *addition)
{
	Term *check = term_from_raw(addition->model, addition->table,
								addition->definition->raw_expr);
	List *columns = term_objects(check, OBJECT_COLUMN, NIL);
	List *family =
		table_family(addition->table, !addition->definition->is_no_inherit);
	TableConstraint *constraint = create_constraint(
		addition,
		name_for(addition, OBJECT_TABCONSTRAINT,
				 list_length(columns) == 1 ? names_of(columns) : NIL, "check"));

	set_check(addition->model, constraint, check);
	note_rows_read(addition, constraint, WORK_VALIDATION, CAUSE_CHECK);
	foreach_object (Table, child, family, OBJECT_ANY)
		constraint_copy(addition->model, child, constraint);
}

/* Make an IndexElem for each column name. */
static List *
index_elements(const List *names)
{
	List *elements = NIL;
	const ListCell *cell;

	foreach (cell, names)
	{
		IndexElem *element = makeNode(IndexElem);

		element->name = strVal(lfirst(cell));
		elements = lappend(elements, element);
	}
	return elements;
}

/* Add a primary key, unique or exclusion constraint, and build its index. */
static TableConstraint *
add_key_with_new_index(const AddedConstraint *addition)
{
	Constraint *definition = addition->definition;
	List *keys = definition->contype == CONSTR_EXCLUSION
					 ? NIL
					 : index_elements(addition->names);
	List *included = index_elements(definition->including);
	bool primary = definition->contype == CONSTR_PRIMARY;
	TableConstraint *constraint;
	const char *name;
	ListCell *cell;

	foreach (cell, definition->exclusions)
		keys = lappend(keys, linitial(lfirst(cell)));

	name =
		name_for(addition, OBJECT_INDEX,
				 primary ? NIL : index_words(list_concat_copy(keys, included)),
				 primary								? "pkey"
				 : definition->contype == CONSTR_UNIQUE ? "key"
														: "excl");
	constraint = create_constraint(addition, name);
	constraint->index = object_make(addition->model, OBJECT_INDEX,
									&addition->table->object, name);
	constraint->index->unique = definition->contype != CONSTR_EXCLUSION;
	constraint->index->nulls_not_distinct = has_equal_nulls(definition);
	index_define(addition->model, constraint->index, definition->access_method,
				 keys, included, definition->where_clause);

	if (addition->rows != ROWS_ELSEWHERE &&
		index_spread(addition->model, constraint->index))
		note_rows_read(addition, constraint, WORK_INDEX, CAUSE_KEY);
	return constraint;
}

/*
 * ADD CONSTRAINT ... USING INDEX.  The index is renamed to the constraint's
 * name.
 */
static TableConstraint *
add_key_using_index(const AddedConstraint *addition)
{
	Model *model = addition->model;
	Constraint *definition = addition->definition;
	Object *table = &addition->table->object;
	Object *index =
		find_relation_in(model, table->owner, definition->indexname);
	TableConstraint *constraint = create_constraint(
		addition, definition->conname != NULL ? definition->conname
											  : definition->indexname);

	if (index == NULL || index->kind != OBJECT_INDEX)
		index =
			object_assume(model, OBJECT_INDEX, table, definition->indexname);
	object_move(model, index, table, constraint->object.name);
	constraint->index = (TableIndex *) index;
	constraint->index->unique = constraint->index->valid = true;

	if (index->assumed && definition->contype == CONSTR_PRIMARY)
		note_work(
			model,
			(Work){
				WORK_VALIDATION, CAUSE_KEY, addition->table,
				&constraint->object, (Node *) definition,
				"the index is not known, and its columns are taken to be nullable"});
	return constraint;
}

/*
 * Add a constraint that has an index.  A primary key also makes its columns NOT
 * NULL.
 */
static void
add_key(const AddedConstraint *addition)
{
	TableConstraint *constraint = addition->definition->indexname != NULL
									  ? add_key_using_index(addition)
									  : add_key_with_new_index(addition);

	constraint->columns = constraint->index->columns;
	constraint_link(addition->model, constraint);
	foreach_object (Column, column,
					constraint->type == CONSTR_PRIMARY ? constraint->columns
													   : NIL,
					OBJECT_COLUMN)
	{
		if (addition->rows == ROWS_ANY)
			column_require(addition->model, column, addition->definition);
		column->not_null = true;
	}
}

/*
 * Add a foreign key.  The server skips validation for a new column that is all
 * null, and for a partitioned table whose partitions all have such a key.
 */
static void
add_foreign_key(const AddedConstraint *addition)
{
	Model *model = addition->model;
	Constraint *definition = addition->definition;
	List *columns = ensure_columns(model, addition->table, addition->names);
	TableConstraint *constraint =
		create_constraint(addition, name_for(addition, OBJECT_TABCONSTRAINT,
											 names_of(columns), "fkey"));
	TableIndex *primary;

	constraint->columns = columns;
	constraint->referenced = ensure_table(model, definition->pktable);
	constraint->referenced_columns =
		ensure_columns(model, constraint->referenced, definition->pk_attrs);
	if (definition->pk_attrs == NIL &&
		(primary = find_key(constraint->referenced, NIL)) != NULL)
		constraint->referenced_columns = primary->columns;
	constraint->on_delete = definition->fk_del_action;
	constraint->on_update = definition->fk_upd_action;
	constraint_link(model, constraint);

	lock_family(model, constraint->referenced, ShareRowExclusiveLock);
	if (addition->rows != ROWS_NULL &&
		!partitions_have_key(addition->table, constraint))
		note_rows_read(addition, constraint, WORK_VALIDATION,
					   CAUSE_FOREIGN_KEY);
}

/* Add NOT NULL as a table constraint, which is new in PostgreSQL 18. */
static void
add_not_null(const AddedConstraint *addition)
{
	List *columns =
		ensure_columns(addition->model, addition->table, addition->names);
	TableConstraint *constraint =
		create_constraint(addition, name_for(addition, OBJECT_TABCONSTRAINT,
											 names_of(columns), "not_null"));

	constraint->columns = columns;
	constraint_link(addition->model, constraint);
	if (addition->rows == ROWS_NONE)
		((Column *) linitial(columns))->not_null = true;
	else if (constraint->valid)
		column_require(addition->model, linitial(columns),
					   addition->definition);
}

/*
 * Is a clause of a column's definition NOT ENFORCED?  The parser gives that,
 * like DEFERRABLE, as a further clause.
 */
static bool
clause_is_unenforced(const ColumnDef *column, const Constraint *clause)
{
	const Constraint *subject = NULL;

	foreach_ptr (const Constraint, each, column->constraints)
	{
		if (each->contype < CONSTR_ATTR_DEFERRABLE)
			subject = each;
		else if (subject == clause && says_not_enforced(each))
			return true;
	}
	return false;
}

/*
 * Add any kind of constraint.  If it is a clause of a column's definition,
 * "column" is that definition; otherwise it is NULL.
 */
void
constraint_add(Model *model, Table *table, Constraint *definition,
			   const ColumnDef *column, Rows rows)
{
	AddedConstraint addition = {model,
								table,
								definition,
								definition->contype == CONSTR_FOREIGN
									? definition->fk_attrs
									: definition->keys,
								rows,
								says_not_enforced(definition)};

	if (column != NULL)
	{
		addition.names = list_make1(makeString(column->colname));
		addition.unenforced = clause_is_unenforced(column, definition);
	}
	if (definition->conname != NULL &&
		creation_skipped(model,
						 object_find(model, OBJECT_TABCONSTRAINT,
									 &table->object, definition->conname),
						 false))
		return;

	switch (definition->contype)
	{
		case CONSTR_CHECK:
			add_check(&addition);
			break;
		case CONSTR_PRIMARY:
		case CONSTR_UNIQUE:
		case CONSTR_EXCLUSION:
			add_key(&addition);
			break;
		case CONSTR_FOREIGN:
			add_foreign_key(&addition);
			break;
		case CONSTR_NOTNULL:
			add_not_null(&addition);
			break;
		default:
			break;
	}
}

void
apply_validate(Model *model, Table *table, AlterTableCmd *command)
{
	TableConstraint *constraint =
		ensure_part(model, OBJECT_TABCONSTRAINT, &table->object, command->name);
	List *family = table_family(table, true);
	Work work = {WORK_VALIDATION, CAUSE_VALIDATE, table, &constraint->object,
				 (Node *) command};

	if (constraint->valid)
		return;
	if (constraint->object.assumed)
		work.assumption =
			"the constraint is not known, and is taken not to be valid yet";
	note_change(model, CHANGE_VALIDATE, constraint, command);
	note_work(model, work);

	if (constraint->type == CONSTR_NOTNULL)
		((Column *) linitial(constraint->columns))->not_null = true;
	foreach_object (Table, member, family, OBJECT_ANY)
	{
		TableConstraint *inherited = object_find(
			model, OBJECT_TABCONSTRAINT, &member->object, command->name);

		if (inherited != NULL)
			inherited->valid = true;
	}
}

/* ALTER CONSTRAINT.  Enforcing a foreign key validates it. */
void
apply_alter_constraint(Model *model, Table *table, AlterTableCmd *command)
{
	bool enforces = sets_enforcement(command, true);
	TableConstraint *constraint;

	if (!enforces && !sets_enforcement(command, false))
		return;
	constraint = ensure_part(model, OBJECT_TABCONSTRAINT, &table->object,
							 altered_constraint(command));
	if (constraint->unenforced != enforces && !constraint->object.assumed)
		return;

	constraint->unenforced = !enforces;
	constraint->valid = enforces;
	if (constraint->referenced != NULL)
		lock_family(model, constraint->referenced,
					enforces ? ShareRowExclusiveLock : AccessExclusiveLock);
	note_change(model, enforces ? CHANGE_VALIDATE : CHANGE_UNENFORCE,
				constraint, command);
	if (enforces)
		note_work(model, (Work){WORK_VALIDATION, CAUSE_FOREIGN_KEY, table,
								&constraint->object, (Node *) command});
}
