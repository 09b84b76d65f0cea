/*
 * elsewhere.c
 *		Running skipped DDL in an empty schema, to see what it asks for.
 *
 * The command declares this function in pg_temp, so it is no part of the
 * extension:
 *
 *	build_elsewhere(statement text) RETURNS TABLE (actual oid, wanted oid)
 *
 * "wanted" is the new table or enum type, or an empty copy of the table that
 * the statement adds to.  "actual" is the real one, or 0.  There is no row for
 * any other kind of statement, or for one that fails.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "compat.h"
#include "rehearsal/attempt.h"

PG_FUNCTION_INFO_V1(idemkey_build_elsewhere);

#define ELSEWHERE "idemkey_wanted"

typedef struct Build
{
	const char *text;
	Oid actual;
	Oid wanted; /* InvalidOid if nothing was built */
} Build;

static void
execute(const char *command)
{
	SPI_connect();
	SPI_execute(command, false, 0);
	SPI_finish();
}

/* Run a utility statement whose parse tree we have changed. */
static void
execute_tree(RawStmt *statement, const char *text)
{
	PlannedStmt *plan = makeNode(PlannedStmt);

	plan->commandType = CMD_UTILITY;
	plan->utilityStmt =
		parse_analyze_fixedparams(statement, text, NULL, 0, NULL)->utilityStmt;
	ProcessUtility(plan, text, false, PROCESS_UTILITY_QUERY, NULL, NULL,
				   None_Receiver, NULL);
	CommandCounterIncrement();
}

static const char *
sql_name(const char *schema, const RangeVar *relation)
{
	return quote_qualified_identifier(schema, relation->relname);
}

/* Make an empty copy of a table's columns, for a statement to add to. */
static RangeVar *
copy_table(RangeVar *table)
{
	execute(psprintf("CREATE TABLE %s (LIKE %s)", sql_name(ELSEWHERE, table),
					 sql_name(table->schemaname, table)));
	return table;
}

/*
 * Keep only the subcommands that add something, and make room for the columns.
 */
static RangeVar *
prepare_additions(AlterTableStmt *statement)
{
	List *additions = NIL;

	copy_table(statement->relation);
	foreach_ptr (AlterTableCmd, command, statement->cmds)
	{
		if (command->subtype == AT_AddColumn)
			execute(psprintf(
				"ALTER TABLE %s DROP IF EXISTS %s",
				sql_name(ELSEWHERE, statement->relation),
				quote_identifier(castNode(ColumnDef, command->def)->colname)));
		if (command->subtype == AT_AddColumn ||
			command->subtype == AT_AddConstraint)
			additions = lappend(additions, command);
	}
	statement->cmds = additions;
	return statement->relation;
}

/* Return the relation that a statement creates or adds to, or else NULL. */
static RangeVar *
prepare_relation(Node *tree)
{
	switch (nodeTag(tree))
	{
		case T_AlterTableStmt:
			return prepare_additions((AlterTableStmt *) tree);
		case T_CreatePolicyStmt:
			return copy_table(((CreatePolicyStmt *) tree)->table);
		case T_CreateStmt:
			return ((CreateStmt *) tree)->relation;
		case T_CreateTableAsStmt:
			((CreateTableAsStmt *) tree)->into->skipData = true;
			return ((CreateTableAsStmt *) tree)->into->rel;
		case T_CreateTrigStmt:
			return copy_table(((CreateTrigStmt *) tree)->relation);
		case T_IndexStmt:
			((IndexStmt *) tree)->concurrent = false;
			return copy_table(((IndexStmt *) tree)->relation);
		case T_ViewStmt:
			return ((ViewStmt *) tree)->view;
		default:
			return NULL;
	}
}

static Oid
type_named(List *names)
{
	return LookupTypeNameOid(NULL, makeTypeNameFromNameList(names), true);
}

/* Run a Build's statement in the empty schema.  This is for attempt(). */
static void
build(void *arg)
{
	Build *result = arg;
	RawStmt *statement = linitial(raw_parser(result->text, RAW_PARSE_DEFAULT));
	CreateEnumStmt *type = (CreateEnumStmt *) statement->stmt;
	RangeVar *relation;

	execute("CREATE SCHEMA " ELSEWHERE);
	if (IsA(type, CreateEnumStmt))
	{
		result->actual = type_named(type->typeName);
		type->typeName =
			list_make2(makeString(ELSEWHERE), llast(type->typeName));
		execute_tree(statement, result->text);
		result->wanted = type_named(type->typeName);
	}
	else if ((relation = prepare_relation(statement->stmt)) != NULL)
	{
		result->actual = RangeVarGetRelid(relation, NoLock, true);
		relation->schemaname = ELSEWHERE;
		execute_tree(statement, result->text);
		result->wanted = RangeVarGetRelid(relation, NoLock, false);
	}
}

Datum
idemkey_build_elsewhere(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	Build result = {text_to_cstring(PG_GETARG_TEXT_PP(0))};

	InitMaterializedSRF(fcinfo, 0);
	if (attempt(build, &result, true) == NULL && OidIsValid(result.wanted))
		tuplestore_putvalues(set->setResult, set->setDesc,
							 (Datum[]){ObjectIdGetDatum(result.actual),
									   ObjectIdGetDatum(result.wanted)},
							 (bool[]){false, false});
	return (Datum) 0;
}
