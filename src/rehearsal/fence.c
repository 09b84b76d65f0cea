/*
 * fence.c
 *		Stopping statements that reach beyond the database of a rehearsal.
 *
 * A session is started with one of two fences:
 *
 * - "database" is for a migration that runs in a copy of its database.  A
 *   change to roles or settings would outlast that copy, so we end the session
 *   first.  The command then runs the migration in a copy of the whole cluster.
 * - "server" is for statements that the command makes up.  They fire the user's
 *   triggers and call the user's functions, which must not get to a real server
 *   through a foreign table or the like.
 *
 * The command has the kernel keep the whole server from connecting to another.
 * Where it cannot, it sets idemkey_lint.isolated, and the migrations are then
 * refused those same functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "rehearsal/fence.h"

typedef enum Fence
{
	FENCE_NONE,
	FENCE_DATABASE,
	FENCE_SERVER
} Fence;

static const struct config_enum_entry fences[] = {{"none", FENCE_NONE},
												  {"database", FENCE_DATABASE},
												  {"server", FENCE_SERVER},
												  {NULL}};

/* Parts of the names of libraries that are clients of other servers */
static const char *const client_libraries[] = {"dblink", "http", "pg_net",
											   "aws_"};

static int fence = FENCE_NONE;
static bool is_isolated;
static ProcessUtility_hook_type next_process_utility;

/* Do all the databases of a cluster share objects of this type? */
static bool
is_shared(ObjectType type)
{
	return !EventTriggerSupportsObjectType(type) &&
		   type != OBJECT_EVENT_TRIGGER;
}

/* Does a statement change something that all databases share? */
static bool
changes_cluster(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_AlterDatabaseSetStmt:
		case T_AlterDatabaseStmt:
		case T_AlterRoleSetStmt:
		case T_AlterRoleStmt:
		case T_AlterSystemStmt:
		case T_CreateRoleStmt:
		case T_CreateSubscriptionStmt:
		case T_CreateTableSpaceStmt:
		case T_CreatedbStmt:
		case T_DropOwnedStmt:
		case T_DropRoleStmt:
		case T_DropdbStmt:
		case T_GrantRoleStmt:
		case T_ReassignOwnedStmt:
			return true;
		case T_AlterOwnerStmt:
			return is_shared(((const AlterOwnerStmt *) statement)->objectType);
		case T_CommentStmt:
			return is_shared(((const CommentStmt *) statement)->objtype);
		case T_GrantStmt:
			return is_shared(((const GrantStmt *) statement)->objtype);
		case T_RenameStmt:
			return is_shared(((const RenameStmt *) statement)->renameType);
		default:
			return false;
	}
}

static void
refuse_to_leave(void)
{
	ereport(ERROR, errcode(ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("it could reach outside the scratch server"));
}

/* Does a statement connect to another server, or run a program that could? */
static bool
leaves_server(const Node *statement)
{
	if (IsA(statement, CopyStmt))
		return ((const CopyStmt *) statement)->is_program ||
			   (fence == FENCE_SERVER &&
				((const CopyStmt *) statement)->filename != NULL);
	return IsA(statement, CreateSubscriptionStmt) ||
		   IsA(statement, AlterSubscriptionStmt) ||
		   IsA(statement, DropSubscriptionStmt);
}

static void
fence_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
			  ProcessUtilityContext context, ParamListInfo parameters,
			  QueryEnvironment *environment, DestReceiver *destination,
			  QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;

	/* Unlike an ERROR, this cannot be caught by the migration. */
	if (fence == FENCE_DATABASE && changes_cluster(statement))
		ereport(
			FATAL, errcode(ERRCODE_DATABASE_DROPPED),
			errmsg(
				"terminating connection to rehearse in a copy of the cluster"));
	if ((fence == FENCE_SERVER || is_isolated) && leaves_server(statement))
		refuse_to_leave();

	next_process_utility(plan, text, read_only_tree, context, parameters,
						 environment, destination, completion);
}

/* Is a function in a library that is a client of other servers? */
static bool
is_in_client_library(HeapTuple function)
{
	bool is_null;
	Datum library =
		SysCacheGetAttr(PROCOID, function, Anum_pg_proc_probin, &is_null);

	for (int i = 0; !is_null && i < lengthof(client_libraries); i++)
	{
		if (strstr(TextDatumGetCString(library), client_libraries[i]) != NULL)
			return true;
	}
	return false;
}

static bool
is_untrusted_language(Oid language)
{
	HeapTuple tuple = SearchSysCache1(LANGOID, ObjectIdGetDatum(language));
	Form_pg_language form = (Form_pg_language) GETSTRUCT(tuple);
	bool is_untrusted = form->lanispl && !form->lanpltrusted;

	ReleaseSysCache(tuple);
	return is_untrusted;
}

/*
 * needs_fmgr_hook.  The server asks it about each function that is not built
 * in, before the first call.  That includes the handler of a foreign table.
 */
static bool
fence_function(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);

	/* CREATE EXTENSION dblink calls a validator, which only reads options. */
	if (form->prorettype == FDW_HANDLEROID ||
		is_untrusted_language(form->prolang) ||
		(is_in_client_library(tuple) &&
		 strstr(NameStr(form->proname), "validator") == NULL))
		refuse_to_leave();
	ReleaseSysCache(tuple);
	return false;
}

void
fence_init(void)
{
	DefineCustomEnumVariable(
		"idemkey_lint.fence",
		"Internal: how far a rehearsal's statements may reach.", NULL, &fence,
		FENCE_NONE, fences, PGC_SU_BACKEND,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		NULL);
	DefineCustomBoolVariable(
		"idemkey_lint.isolated",
		"Internal: refuses the functions that reach other servers.", NULL,
		&is_isolated, false, PGC_SU_BACKEND,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		NULL);
	if (fence == FENCE_NONE && !is_isolated)
		return;
	next_process_utility = ProcessUtility_hook != NULL
							   ? ProcessUtility_hook
							   : standard_ProcessUtility;
	ProcessUtility_hook = fence_utility;
	if (fence == FENCE_SERVER || is_isolated)
		needs_fmgr_hook = fence_function;
}
