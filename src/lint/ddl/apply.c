/*
 * apply.c
 *		Applying one statement to the model, by dispatching on its node type.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "lint/ddl/alter_table.h"
#include "lint/ddl/apply.h"
#include "lint/ddl/column_extras.h"
#include "lint/ddl/create.h"
#include "lint/ddl/drop.h"
#include "lint/ddl/index.h"
#include "lint/ddl/maintenance.h"
#include "lint/ddl/rename.h"
#include "lint/ddl/routine.h"
#include "lint/ddl/run_query.h"
#include "lint/ddl/sequence.h"
#include "lint/ddl/session.h"
#include "lint/ddl/table.h"
#include "lint/ddl/trigger_policy_rule.h"
#include "lint/ddl/user_type.h"
#include "lint/model/resolver.h"
#include "lint/model/state.h"

static void apply_statement(Model *model, Node *tree);

/* Create an object that is in no schema: a schema or an extension. */
static Object *
create_global(Model *model, ObjectType kind, const char *name, void *node,
			  bool if_not_exists)
{
	Object *existing = object_find(model, kind, NULL, name);

	/*
	 * Unlike note_creation(), never replace an existing object.  That would
	 * discard everything that we know to be in a schema.
	 */
	if (existing != NULL)
	{
		if (!creation_skipped(model, existing, if_not_exists))
			note_conflict(model,
						  note_change(model, CHANGE_CREATE, existing, node),
						  if_not_exists);
		return existing;
	}
	return note_creation(model, kind, NULL, name, node, if_not_exists);
}

static void
apply_create_schema(Model *model, CreateSchemaStmt *statement)
{
	const char *name = statement->schemaname != NULL
						   ? statement->schemaname
						   : statement->authrole->rolename;
	List *path = model->settings.search_path;
	Object *schema;

	if (name == NULL)
		return;
	schema = create_global(model, OBJECT_SCHEMA, name, statement,
						   statement->if_not_exists);

	/*
	 * With IF NOT EXISTS the schema may well exist and hold tables already, so
	 * do not treat it as new.
	 */
	if (statement->if_not_exists)
		schema->deploy = DEPLOY_PAST;

	model->settings.search_path =
		lcons(unconstify(char *, schema->name), list_copy(path));
	foreach_ptr (Node, tree, statement->schemaElts)
		apply_statement(model, tree);
	model->settings.search_path = path;
}

/* Apply a SELECT, which with INTO creates a table. */
static void
apply_select(Model *model, SelectStmt *statement)
{
	SelectStmt *first = statement;

	while (first->larg != NULL)
		first = first->larg;
	if (first->intoClause != NULL)
		apply_create_as(model, (Node *) statement, OBJECT_TABLE,
						first->intoClause, (Node *) statement, false);
	else
		query_run(model, (Node *) statement);
}

/* Apply a DefineStmt.  The model keeps only types and aggregates. */
static void
apply_definition(Model *model, DefineStmt *statement)
{
	if (statement->kind == OBJECT_TYPE)
		apply_create_type(model, (Node *) statement,
						  name_of_list(statement->defnames));
	else if (statement->kind == OBJECT_AGGREGATE)
		apply_create_aggregate(model, statement);
}

/*
 * For a command that does not affect the model: return its name if it cannot
 * run in a transaction block, else NULL.
 */
static const char *
forbidden_in_block(Node *tree)
{
	switch (nodeTag(tree))
	{
		case T_CreatedbStmt:
		case T_DropdbStmt:
		case T_CreateTableSpaceStmt:
		case T_DropTableSpaceStmt:
		case T_AlterSystemStmt:
			return CreateCommandName(tree);
		case T_DiscardStmt:
			return ((DiscardStmt *) tree)->target == DISCARD_ALL ? "DISCARD ALL"
																 : NULL;
		default:
			return NULL;
	}
}

/*
 * Is it a command that does not affect the model, and that no rule need see?
 * Any other that we do not apply is reported as not analysed.
 */
static bool
is_routine_command(const Node *tree)
{
	switch (nodeTag(tree))
	{
		case T_AlterDefaultPrivilegesStmt:
		case T_AlterOwnerStmt:
		case T_AlterRoleSetStmt:
		case T_AlterRoleStmt:
		case T_AlterStatsStmt:
		case T_CheckPointStmt:
		case T_ClosePortalStmt:
		case T_ConstraintsSetStmt:
		case T_CreateRoleStmt:
		case T_DeallocateStmt:
		case T_DoStmt:
		case T_FetchStmt:
		case T_GrantRoleStmt:
		case T_NotifyStmt:
		case T_PrepareStmt:
		case T_VariableShowStmt:
			return true;
		default:
			return false;
	}
}

/*
 * Record what the Step must say of a statement that does not change the model.
 */
static void
apply_other(Model *model, Node *tree)
{
	model->step->outside_block = forbidden_in_block(tree);
	if (model->step->outside_block == NULL && !is_routine_command(tree))
		model->step->unknown = CreateCommandName(tree);
}

/* EXPLAIN runs its statement only with ANALYZE. */
static void
apply_explain(Model *model, ExplainStmt *statement)
{
	bool runs = false;

	foreach_ptr (DefElem, option, statement->options)
		if (strcmp(option->defname, "analyze") == 0 &&
			(option->arg == NULL || !parse_bool(defGetString(option), &runs)))
			runs = true;
	if (runs)
		apply_statement(model, statement->query);
}

static void
apply_statement(Model *model, Node *tree)
{
	CreateTableAsStmt *create_as = (CreateTableAsStmt *) tree;
	CreateExtensionStmt *extension = (CreateExtensionStmt *) tree;

#define APPLY(type, function)                                                  \
	case T_##type:                                                             \
		function(model, (type *) tree);                                        \
		break

	switch (nodeTag(tree))
	{
		APPLY(AlterDatabaseSetStmt, apply_database_set);
		APPLY(AlterDomainStmt, apply_alter_domain);
		APPLY(AlterEnumStmt, apply_alter_enum);
		APPLY(AlterFunctionStmt, apply_alter_routine);
		APPLY(AlterObjectSchemaStmt, apply_set_schema);
		APPLY(AlterPolicyStmt, apply_alter_policy);
		APPLY(AlterSeqStmt, apply_alter_sequence);
		APPLY(AlterTableStmt, apply_alter_table);
		APPLY(ClusterStmt, apply_cluster);
		APPLY(CommentStmt, apply_comment);
		APPLY(CopyStmt, apply_copy);
		APPLY(CreateDomainStmt, apply_create_domain);
		APPLY(CreateFunctionStmt, apply_create_routine);
		APPLY(CreatePolicyStmt, apply_create_policy);
		APPLY(CreateSchemaStmt, apply_create_schema);
		APPLY(CreateSeqStmt, apply_create_sequence);
		APPLY(CreateStatsStmt, apply_create_statistics);
		APPLY(CreateTrigStmt, apply_create_trigger);
		APPLY(DefineStmt, apply_definition);
		APPLY(DropStmt, apply_drop);
		APPLY(ExplainStmt, apply_explain);
		APPLY(GrantStmt, apply_grant);
		APPLY(IndexStmt, apply_create_index);
		APPLY(LockStmt, apply_lock);
		APPLY(RefreshMatViewStmt, apply_refresh);
		APPLY(ReindexStmt, apply_reindex);
		APPLY(RenameStmt, apply_rename);
		APPLY(RuleStmt, apply_create_rule);
		APPLY(SelectStmt, apply_select);
		APPLY(TransactionStmt, apply_transaction);
		APPLY(TruncateStmt, apply_truncate);
		APPLY(VacuumStmt, apply_vacuum);
		APPLY(VariableSetStmt, apply_set);
		APPLY(ViewStmt, apply_create_view);

		case T_CreateStmt:
			apply_create_table(model, (CreateStmt *) tree, OBJECT_TABLE);
			break;
		case T_CreateForeignTableStmt:
			apply_create_table(model, (CreateStmt *) tree,
							   OBJECT_FOREIGN_TABLE);
			break;
		case T_CreateTableAsStmt:
			apply_create_as(model, tree, create_as->objtype, create_as->into,
							create_as->query, create_as->if_not_exists);
			break;
		case T_CreateEnumStmt:
			apply_create_type(
				model, tree, name_of_list(((CreateEnumStmt *) tree)->typeName));
			break;
		case T_CreateRangeStmt:
			apply_create_type(
				model, tree,
				name_of_list(((CreateRangeStmt *) tree)->typeName));
			break;
		case T_CompositeTypeStmt:
			apply_create_type(
				model, tree,
				name_of_relation(((CompositeTypeStmt *) tree)->typevar));
			break;
		case T_CreateExtensionStmt:
			create_global(model, OBJECT_EXTENSION, extension->extname, tree,
						  extension->if_not_exists);
			break;
		case T_DeclareCursorStmt:
			query_run(model, ((DeclareCursorStmt *) tree)->query);
			break;
		case T_CallStmt:
			query_run(model, (Node *) ((CallStmt *) tree)->funccall);
			break;
		default:
			if (written_relation(tree) != NULL)
				query_run(model, tree);
			else
				apply_other(model, tree);
	}
#undef APPLY
}

/*
 * Apply a statement to the model, and return what it did.  Even a statement
 * that did not parse gets a Step.  The Step is in CurrentMemoryContext.
 */
Step *
step_apply(Model *model, const SourceStatement *source)
{
	Step *step = palloc(sizeof(Step));

	*step = (Step){.source = source, .session = &model->session};
	model->step = step;
	session_start_step(model);
	if (source->kind == SOURCE_STATEMENT)
		apply_statement(model, source->tree);
	session_end_step(model);
	return step;
}
