/*
 * user_type.c
 *		Enums, domains and other types that users make.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "lint/ddl/create.h"
#include "lint/ddl/drop.h"
#include "lint/ddl/session.h"
#include "lint/ddl/user_type.h"
#include "lint/model/link.h"
#include "lint/model/state.h"
#include "lint/model/term.h"
#include "lint/model/type.h"

/* Create a type or domain.  Returns NULL if creation_skipped(). */
static UserType *
create_type(Model *model, ObjectType kind, QualifiedName name, void *node)
{
	Object *schema = schema_to_create_in(model, name);

	if (creation_skipped(model, object_find(model, kind, schema, name.name),
						 false))
		return NULL;
	return note_creation(model, kind, schema, name.name, node, false);
}

static void
add_label(Model *model, UserType *type, const char *label)
{
	type->labels = model_append(model, type->labels,
								unconstify(char *, model_string(model, label)));
}

void
apply_create_type(Model *model, Node *statement, QualifiedName name)
{
	UserType *type = create_type(model, OBJECT_TYPE, name, statement);
	ListCell *cell;

	if (type == NULL || !IsA(statement, CreateEnumStmt))
		return;
	type->is_enum = true;
	foreach (cell, ((CreateEnumStmt *) statement)->vals)
		add_label(model, type, strVal(lfirst(cell)));
}

static ListCell *
find_label(const UserType *type, const char *label)
{
	ListCell *cell;

	foreach (cell, type->labels)
	{
		if (strcmp(lfirst(cell), label) == 0)
			return cell;
	}
	return NULL;
}

bool
enum_has(const UserType *type, const char *label)
{
	return find_label(type, label) != NULL;
}

void
apply_alter_enum(Model *model, AlterEnumStmt *statement)
{
	UserType *type =
		ensure_object(model, OBJECT_TYPE, name_of_list(statement->typeName));
	ListCell *old =
		find_label(type, statement->oldVal != NULL ? statement->oldVal
												   : statement->newVal);
	Change *change;

	type->is_enum = true;
	if (statement->oldVal == NULL && old != NULL &&
		creation_skipped(model, &type->object, statement->skipIfNewValExists))
		return;

	if (old != NULL)
		type->labels = arena_remove(type->labels, lfirst(old));
	add_label(model, type, statement->newVal);

	change = note_change(model,
						 statement->oldVal != NULL ? CHANGE_RENAME_LABEL
												   : CHANGE_ADD_LABEL,
						 type, statement);
	change->label = llast(type->labels);
	change->old_name = model_string(model, statement->oldVal);
	note_conflict(model, change, statement->skipIfNewValExists);
}

/*
 * Record a scan of every table that has a column of this domain, or of a domain
 * based on it.
 */
static void
check_columns(Model *model, const Object *type, Work work)
{
	check_stack_depth();
	foreach_object (Object, user, type->users, OBJECT_ANY)
	{
		if (user->kind == OBJECT_DOMAIN)
			check_columns(model, user, work);
		else if (user->kind == OBJECT_COLUMN &&
				 user->owner->kind != OBJECT_VIEW)
		{
			work.table = object_table(user);
			lock_table(model, work.table, ShareLock);
			note_work(model, work);
		}
	}
}

/*
 * Add a CHECK constraint to a domain, and choose a name for it if it has none.
 */
static TableConstraint *
add_domain_check(Model *model, UserType *domain, Constraint *definition,
				 bool if_clause)
{
	const char *name = definition->conname != NULL
						   ? definition->conname
						   : choose_name(model, OBJECT_TABCONSTRAINT,
										 &domain->object, NIL, "check");
	TableConstraint *check =
		note_creation(model, OBJECT_DOMCONSTRAINT, &domain->object, name,
					  definition, if_clause || definition->conname == NULL);

	((Change *) llast(model->step->changes))->unnamed =
		!if_clause && definition->conname == NULL;
	check->type = CONSTR_CHECK;
	check->valid = !definition->skip_validation;
	check->check =
		term_keep(model, term_from_raw(model, NULL, definition->raw_expr));
	constraint_link(model, check);
	return check;
}

static void
set_domain_default(Model *model, UserType *domain, Node *raw)
{
	Term *value = raw != NULL ? term_from_raw(model, NULL, raw) : NULL;

	domain->default_value = value != NULL && value->kind != TERM_NULL
								? term_keep(model, value)
								: NULL;
}

void
apply_create_domain(Model *model, CreateDomainStmt *statement)
{
	ColumnType base =
		type_from_name(model, statement->typeName, statement->collClause);
	UserType *domain = create_type(
		model, OBJECT_DOMAIN, name_of_list(statement->domainname), statement);

	if (domain == NULL)
		return;
	domain->base = base;
	domain->default_value = type_default(base);
	object_use(model, &domain->object, (Object *) base.user);

	foreach_ptr (Constraint, clause, statement->constraints)
	{
		if (clause->contype == CONSTR_CHECK)
			add_domain_check(model, domain, clause, true);
		else if (clause->contype == CONSTR_DEFAULT)
			set_domain_default(model, domain, clause->raw_expr);
		domain->not_null |= clause->contype == CONSTR_NOTNULL;
	}
}

/* Apply ALTER DOMAIN.  Returns true if the stored values have to be checked. */
static bool
alter_domain(Model *model, UserType *domain, AlterDomainStmt *statement)
{
	Constraint *definition = (Constraint *) statement->def;
	bool was_not_null = domain->not_null;
	TableConstraint *check;

	switch (statement->subtype)
	{
		case 'T':
			set_domain_default(model, domain, statement->def);
			if (domain->default_value != NULL)
				note_change(model, CHANGE_SET_DEFAULT, domain, statement);
			return false;
		case 'N':
		case 'O':
			domain->not_null = statement->subtype == 'O';
			return domain->not_null && !was_not_null;
		case 'C':
			if (definition->contype == CONSTR_CHECK)
				return add_domain_check(model, domain, definition, false)
					->valid;
			domain->not_null = true;
			return !was_not_null;
		case 'X':
			drop_object(model,
						ensure_part(model, OBJECT_DOMCONSTRAINT,
									&domain->object, statement->name),
						statement, statement->behavior, statement->missing_ok);
			return false;
		default:
			/* VALIDATE CONSTRAINT scans even if the constraint is valid. */
			check = ensure_part(model, OBJECT_DOMCONSTRAINT, &domain->object,
								statement->name);
			check->valid = true;
			return true;
	}
}

void
apply_alter_domain(Model *model, AlterDomainStmt *statement)
{
	UserType *domain =
		ensure_object(model, OBJECT_DOMAIN, name_of_list(statement->typeName));
	Work work = {WORK_VALIDATION, CAUSE_DOMAIN_CONSTRAINT,
				 .subject = &domain->object, .node = (Node *) statement};

	if (!alter_domain(model, domain, statement))
		return;

	if (domain->object.assumed && domain->object.users == NIL)
	{
		work.table =
			unknown_table(model, domain->object.owner, domain->object.name);
		work.assumption = "the domain is not known, and is taken to be in use";
		lock_table(model, work.table, ShareLock);
		note_work(model, work);
	}
	check_columns(model, &domain->object, work);
}
