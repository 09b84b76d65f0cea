/*
 * trigger_policy_rule.c
 *		Triggers, policies and rules.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"

#include "lint/ddl/create.h"
#include "lint/ddl/session.h"
#include "lint/ddl/stored_query.h"
#include "lint/ddl/trigger_policy_rule.h"
#include "lint/model/lookup.h"
#include "lint/model/routine_lookup.h"

/* Create or replace a trigger, policy or rule.  NULL if creation_skipped(). */
static void *
attach(Model *model, ObjectType kind, Table *table, const char *name,
	   void *node, bool replace)
{
	Object *existing = object_find(model, kind, &table->object, name);

	if (replace && existing != NULL)
	{
		object_use_nothing(existing);
		existing->assumed = false;
		note_change(model, CHANGE_REPLACE, existing, node);
		return existing;
	}
	if (creation_skipped(model, existing, false))
		return NULL;
	return note_creation(model, kind, &table->object, name, node, replace);
}

void
apply_create_trigger(Model *model, CreateTrigStmt *statement)
{
	Table *table = ensure_table(model, statement->relation);
	TableTrigger *trigger =
		attach(model, OBJECT_TRIGGER, table, statement->trigname, statement,
			   statement->replace);
	List *columns;

	lock_family(model, table, ShareRowExclusiveLock);
	if (trigger == NULL)
		return;

	trigger->events = (int16) (statement->events | statement->timing |
							   (statement->row ? TRIGGER_TYPE_ROW : 0));
	trigger->function =
		routine_named(model, &(ObjectWithArgs){.objname = statement->funcname},
					  OBJECT_FUNCTION, false);
	object_use(model, &trigger->object, &trigger->function->object);

	columns = ensure_columns(model, table, statement->columns);
	foreach_object (Object, column, columns, OBJECT_COLUMN)
		object_use(model, &trigger->object, column);
	query_depend(model, &trigger->object, statement->whenClause, table);
}

void
apply_create_policy(Model *model, CreatePolicyStmt *statement)
{
	Table *table = ensure_table(model, statement->table);
	Object *policy = attach(model, OBJECT_POLICY, table, statement->policy_name,
							statement, false);

	lock_table(model, table, AccessExclusiveLock);
	if (policy != NULL)
		query_depend(
			model, policy,
			(Node *) list_make2(statement->qual, statement->with_check), table);
}

void
apply_alter_policy(Model *model, AlterPolicyStmt *statement)
{
	Table *table = ensure_table(model, statement->table);
	Object *policy = ensure_part(model, OBJECT_POLICY, &table->object,
								 statement->policy_name);

	lock_table(model, table, AccessExclusiveLock);
	if (statement->qual != NULL)
		object_use_nothing(policy);
	query_depend(model, policy,
				 (Node *) list_make2(statement->qual, statement->with_check),
				 table);
}

void
apply_create_rule(Model *model, RuleStmt *statement)
{
	Table *table = ensure_table(model, statement->relation);

	lock_table(model, table, AccessExclusiveLock);
	attach(model, OBJECT_RULE, table, statement->rulename, statement,
		   statement->replace);
}
