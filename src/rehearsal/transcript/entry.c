/*
 * entry.c
 *		One statement of the transcript.
 *
 * The command must tell a tool's bookkeeping from a migration's work.  So an
 * entry lists the tables that the statement used, and says whether it did
 * anything else.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "rehearsal/transcript/entry.h"

/* No tool's own statement uses this many tables. */
#define MAX_TABLES 16

static const char *const kind_names[] = {
	[ENTRY_CONTROL] = "control", [ENTRY_SETTING] = "setting",
	[ENTRY_READ] = "read",		 [ENTRY_WRITE] = "write",
	[ENTRY_UTILITY] = "utility",
};

char *
entry_table_name(Oid table)
{
	return psprintf("%s.%s", get_namespace_name(get_rel_namespace(table)),
					get_rel_name(table));
}

static void
add_string(TranscriptEntry *entry, List **list, const char *string)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(entry));

	*list = lappend(*list, pstrdup(string));
	MemoryContextSwitchTo(caller);
}

void
entry_add_table(TranscriptEntry *entry, Oid table)
{
	char *name;

	entry->does_more |= list_length(entry->tables) == MAX_TABLES;
	if (table < FirstNormalObjectId || list_length(entry->tables) == MAX_TABLES)
		return;
	name = entry_table_name(table);
	foreach_ptr (const char, known, entry->tables)
		if (strcmp(known, name) == 0)
			return;
	add_string(entry, &entry->tables, name);
}

void
entry_add_row(TranscriptEntry *entry, const char *row)
{
	add_string(entry, &entry->rows, row);
}

/* Return the RangeVars of the statements that tools use on their tables. */
static List *
relations_of(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterTableStmt:
			return list_make1(((const AlterTableStmt *) statement)->relation);
		case T_CreateStmt:
			return list_make1(((const CreateStmt *) statement)->relation);
		case T_IndexStmt:
			return list_make1(((const IndexStmt *) statement)->relation);
		case T_LockStmt:
			return ((const LockStmt *) statement)->relations;
		case T_TruncateStmt:
			return ((const TruncateStmt *) statement)->relations;
		default:
			return NIL;
	}
}

static bool
has_if_not_exists(const Node *statement)
{
	if (IsA(statement, AlterTableStmt))
	{
		const AlterTableCmd *command =
			linitial(((const AlterTableStmt *) statement)->cmds);

		return command->subtype == AT_AddColumn && command->missing_ok;
	}
	if (IsA(statement, IndexStmt))
		return ((const IndexStmt *) statement)->if_not_exists;
	return IsA(statement, CreateStmt) &&
		   ((const CreateStmt *) statement)->if_not_exists;
}

void
entry_add_utility(TranscriptEntry *entry, const Node *statement)
{
	List *relations = relations_of(statement);

	entry->is_conditional |= has_if_not_exists(statement);

	/* What a body does is added as it runs. */
	entry->does_more |= relations == NIL && !IsA(statement, DoStmt) &&
						!IsA(statement, CallStmt);
	foreach_ptr (const RangeVar, relation, relations)
		entry_add_table(entry, RangeVarGetRelid(relation, NoLock, true));
}

static void
append_member(StringInfo out, const char *key, const char *value)
{
	appendStringInfo(out, ",\"%s\":", key);
	escape_json(out, value);
}

void
entry_write(StringInfo out, const TranscriptEntry *entry,
			const char *transaction)
{
	if (entry->kind == ENTRY_READ && entry->tables == NIL && !entry->does_more)
		return;

	appendStringInfo(
		out, "{\"time\":%.9f,\"begun\":%s,\"does_more\":%s,\"lock_timeout\":%d",
		entry->time, entry->begun ? "true" : "false",
		entry->does_more ? "true" : "false", entry->lock_timeout);
	appendStringInfo(out, ",\"is_conditional\":%s",
					 entry->is_conditional ? "true" : "false");
	append_member(out, "database", get_database_name(MyDatabaseId));
	append_member(out, "transaction", transaction);
	append_member(out, "kind", kind_names[entry->kind]);
	append_member(out, "search_path", entry->search_path);
	append_member(out, "sql", entry->sql);

	appendStringInfoString(out, ",\"tables\":[");
	foreach_ptr (const char, table, entry->tables)
	{
		if (table != linitial(entry->tables))
			appendStringInfoChar(out, ',');
		escape_json(out, table);
	}
	appendStringInfoString(out, "],\"rows\":[");
	foreach_ptr (const char, row, entry->rows)
		appendStringInfo(out, "%s%s", row != linitial(entry->rows) ? "," : "",
						 row);
	appendStringInfoString(out, "]}\n");
}
