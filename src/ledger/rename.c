/*
 * rename.c
 *		Keeping a table's policy in force when the table gets another name.
 *
 * A policy is stored under the table's qualified name.  This event trigger runs
 * before a command that changes that name, while the old name can still be
 * looked up, and copies the policy to the new one.  If the command then fails,
 * the copy is rolled back with it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"

#include "ledger/table.h"

PG_FUNCTION_INFO_V1(idemkey_follow_rename);

/*
 * Call the SQL function copy_policies().  An empty table name stands for every
 * table in the schema.
 */
static void
copy_policies(const char *schema, const char *table, const char *new_schema,
			  const char *new_table)
{
	own_function_call("copy_policies", 4,
					  (const char *[]){schema, table, new_schema, new_table});
}

/*
 * Copy the policy of a table that is being renamed or moved to another schema.
 * Either new_schema or new_name is NULL.
 *
 * We take the lock that the command is about to take, so that both of us
 * resolve the name to the same table.
 */
static void
follow_table(const RangeVar *name, const char *new_schema, const char *new_name)
{
	Oid table = RangeVarGetRelid(name, NoLock, true);
	char *schema;

	/* Skip other kinds of relation: renaming an index takes a weaker lock. */
	if (get_rel_relkind(table) != RELKIND_RELATION &&
		get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE &&
		get_rel_relkind(table) != RELKIND_VIEW)
		return;

	table = RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK,
									 RangeVarCallbackOwnsRelation, NULL);
	if (!OidIsValid(table))
		return;
	schema = get_namespace_name(get_rel_namespace(table));
	copy_policies(schema, name->relname,
				  new_schema != NULL ? new_schema : schema,
				  new_name != NULL ? new_name : name->relname);
}

Datum
idemkey_follow_rename(PG_FUNCTION_ARGS)
{
	Node *command;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called by the event trigger manager");
	command = ((EventTriggerData *) fcinfo->context)->parsetree;

	if (IsA(command, AlterObjectSchemaStmt))
	{
		AlterObjectSchemaStmt *move = (AlterObjectSchemaStmt *) command;

		follow_table(move->relation, move->newschema, NULL);
	}
	else if (IsA(command, RenameStmt))
	{
		RenameStmt *rename = (RenameStmt *) command;

		if (rename->renameType == OBJECT_SCHEMA)
			copy_policies(rename->subname, "", rename->newname, "");
		else if (rename->subname == NULL)
			follow_table(rename->relation, NULL, rename->newname);
	}
	PG_RETURN_VOID();
}
