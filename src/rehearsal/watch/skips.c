/*
 * skips.c
 *		Observing DDL that is skipped, since its object exists or is missing.
 *
 * We look the objects up ourselves.  The server's notices would say the same,
 * but a migration can turn those off.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/policy.h"
#include "commands/trigger.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"

#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/source/script.h"
#include "rehearsal/watch/events.h"
#include "rehearsal/watch/skips.h"

/* A utility statement that has started, with its subtransaction */
typedef struct Started
{
	const char *text;
	bool removes; /* does it drop or rename something? */
	SubTransactionId subtransaction;
} Started;

/* The first few statements that have started since the last report */
#define MOST_STARTED 1000
static List *started;

bool
drops_or_renames(const Node *tree)
{
	if (IsA(tree, AlterTableStmt))
	{
		AlterTableType type =
			linitial_node(AlterTableCmd, ((const AlterTableStmt *) tree)->cmds)
				->subtype;

		return type == AT_DropColumn || type == AT_DropConstraint ||
			   type == AT_DropNotNull;
	}
	return IsA(tree, DropStmt) || IsA(tree, RenameStmt);
}

/* Add an event for a statement whose work may not have been done. */
static void
skips_add(const char *text, bool removes)
{
	event_add((WatchEvent){EVENT_SKIPPED, .number = removes,
						   .name = namespace_search_path, .text = text});
}

/* A subtransaction's id is below those of all that begin within it. */
void
skips_add_undone(void)
{
	foreach_ptr (const Started, statement, IsSubTransaction() ? started : NIL)
		if (statement->subtransaction >= GetCurrentSubTransactionId())
			skips_add(statement->text, statement->removes);
}

static bool
has_started(const char *text)
{
	foreach_ptr (const Started, statement, started)
		if (strcmp(statement->text, text) == 0)
			return true;
	return false;
}

static Oid
relation_named(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/* Add an event unless a drop has found its object. */
static void
note_drop(bool found, Oid catalog, Oid table, const char *name)
{
	if (!found)
		event_add(
			(WatchEvent){EVENT_MISSED, table, .other = catalog, .name = name});
}

/* Return a relation's OID, and add an event if there is none. */
static Oid
note_relation(const RangeVar *name)
{
	Oid relid = relation_named(name);

	if (!OidIsValid(relid))
		event_add((WatchEvent){EVENT_MISSED, .number = name->schemaname == NULL,
							   .other = RelationRelationId,
							   .name = name->relname});
	return relid;
}

/* Note one name of a DROP statement, if there is no such object. */
static void
note_dropped_name(ObjectType type, List *names)
{
	const char *name = strVal(llast(names));
	Oid table;

	if (type != OBJECT_POLICY && type != OBJECT_TRIGGER)
	{
		note_relation(makeRangeVarFromNameList(names));
		return;
	}
	table = relation_named(makeRangeVarFromNameList(
		list_truncate(list_copy(names), list_length(names) - 1)));
	if (type == OBJECT_POLICY && OidIsValid(table))
		note_drop(OidIsValid(get_relation_policy_oid(table, name, true)),
				  PolicyRelationId, table, name);
	else if (OidIsValid(table))
		note_drop(OidIsValid(get_trigger_oid(table, name, true)),
				  TriggerRelationId, table, name);
}

static void
note_drop_statement(const DropStmt *drop)
{
	switch (drop->removeType)
	{
		case OBJECT_INDEX:
		case OBJECT_MATVIEW:
		case OBJECT_POLICY:
		case OBJECT_TABLE:
		case OBJECT_TRIGGER:
		case OBJECT_VIEW:
			foreach_ptr (List, names, drop->objects)
				note_dropped_name(drop->removeType, names);
			break;
		case OBJECT_FUNCTION:
		case OBJECT_PROCEDURE:
			foreach_ptr (ObjectWithArgs, function,
						 drop->missing_ok ? drop->objects : NIL)
				note_drop(OidIsValid(LookupFuncWithArgs(drop->removeType,
														function, true)),
						  ProcedureRelationId, InvalidOid,
						  strVal(llast(function->objname)));
			break;
		default:
			break;
	}
}

static void
note_alter_table(const AlterTableStmt *statement, const char *text)
{
	Oid table = note_relation(statement->relation);

	foreach_ptr (const AlterTableCmd, command,
				 OidIsValid(table) ? statement->cmds : NIL)
	{
		if (command->subtype == AT_DropConstraint)
			note_drop(OidIsValid(get_relation_constraint_oid(
						  table, command->name, true)),
					  ConstraintRelationId, table, command->name);
		else if (command->subtype == AT_DropColumn)
			note_drop(get_attnum(table, command->name) != InvalidAttrNumber,
					  AttributeRelationId, table, command->name);
		else if (command->subtype == AT_AddColumn && command->missing_ok &&
				 get_attnum(table,
							castNode(ColumnDef, command->def)->colname) !=
					 InvalidAttrNumber)
			skips_add(text, false);
	}
}

/* Will IF NOT EXISTS find a relation that has the name of the new one? */
static bool
finds_namesake(const Node *statement)
{
	const IndexStmt *index = (const IndexStmt *) statement;
	const CreateStmt *table = (const CreateStmt *) statement;
	const CreateTableAsStmt *copy = (const CreateTableAsStmt *) statement;

	if (IsA(index, IndexStmt) && index->if_not_exists)
		return OidIsValid(get_relname_relid(
			index->idxname,
			get_rel_namespace(relation_named(index->relation))));
	if (IsA(table, CreateStmt) && table->if_not_exists)
		return OidIsValid(
			get_relname_relid(table->relation->relname,
							  RangeVarGetCreationNamespace(table->relation)));
	return IsA(copy, CreateTableAsStmt) && copy->if_not_exists &&
		   copy->objtype == OBJECT_MATVIEW &&
		   OidIsValid(get_relname_relid(
			   copy->into->rel->relname,
			   RangeVarGetCreationNamespace(copy->into->rel)));
}

void
skips_note(Node *statement, const char *text)
{
	MemoryContext caller = MemoryContextSwitchTo(events_context());

	if (list_length(started) < MOST_STARTED)
	{
		Started *entry = palloc(sizeof(Started));

		*entry = (Started){pstrdup(text), drops_or_renames(statement),
						   GetCurrentSubTransactionId()};
		started = lappend(started, entry);
	}
	MemoryContextSwitchTo(caller);

	if (IsA(statement, DropStmt))
		note_drop_statement((DropStmt *) statement);
	else if (IsA(statement, AlterTableStmt))
		note_alter_table((AlterTableStmt *) statement, text);
	else if (finds_namesake(statement))
		skips_add(text, false);
}

/* Return the name of the object that a statement creates or adds, or NULL. */
static const char *
created_name(const Node *tree)
{
	const Node *added;

	switch (nodeTag(tree))
	{
		case T_AlterTableStmt:
			added = linitial_node(AlterTableCmd,
								  ((const AlterTableStmt *) tree)->cmds)
						->def;
			if (added != NULL && IsA(added, ColumnDef))
				return ((const ColumnDef *) added)->colname;
			return added != NULL && IsA(added, Constraint)
					   ? ((const Constraint *) added)->conname
					   : NULL;
		case T_CreateEnumStmt:
			return strVal(llast(((const CreateEnumStmt *) tree)->typeName));
		case T_CreatePolicyStmt:
			return ((const CreatePolicyStmt *) tree)->policy_name;
		case T_CreateStmt:
			return ((const CreateStmt *) tree)->relation->relname;
		case T_CreateTrigStmt:
			return ((const CreateTrigStmt *) tree)->trigname;
		case T_IndexStmt:
			return ((const IndexStmt *) tree)->idxname;
		default:
			return NULL;
	}
}

/* Is a condition a NOT EXISTS that looks for this name, which may be NULL? */
static bool
tests_absence(Node *condition, const char *name)
{
	const BoolExpr *negation = (BoolExpr *) condition;

	if (name == NULL || !IsA(negation, BoolExpr) ||
		negation->boolop != NOT_EXPR || !IsA(linitial(negation->args), SubLink))
		return false;
	foreach_ptr (Node, constant, clause_collect(condition, T_A_Const))
		if (constant_text(constant) != NULL &&
			strcmp(constant_text(constant), name) == 0)
			return true;
	return false;
}

/* A SourceVisitor.  "arg" points to whether the block has caught an error. */
static void
add_if_wanted(const SourceStatement *statement, void *arg)
{
	if (statement->kind != SOURCE_STATEMENT || statement->loop != LOOP_NONE ||
		has_started(statement->text))
		return;
	if (statement->conditions == NIL
			? statement->handled != NIL && *(bool *) arg
			: list_length(statement->conditions) == 1 &&
				  tests_absence(linitial(statement->conditions),
								created_name(statement->tree)))
		skips_add(statement->text, drops_or_renames(statement->tree));
}

void
skips_note_block(const char *block, bool has_caught)
{
	Script script = {.text = block, .length = strlen(block)};

	script_open(&script);
	script_read(&script, add_if_wanted, &has_caught);
}

void
skips_reset(void)
{
	started = NIL;
}
