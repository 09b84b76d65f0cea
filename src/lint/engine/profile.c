/*
 * profile.c
 *		Describing a statement for the command, which has no SQL parser.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "lint/engine/profile.h"
#include "lint/query/clause.h"
#include "lint/source/literal.h"
#include "lint/source/parse.h"

/*
 * Names are read from a body, from its dynamic SQL, and from a string in that.
 */
#define MOST_STRING_LEVELS 3

static int
trait_if(bool condition, int trait)
{
	return condition ? trait : 0;
}

static int
drop_traits(DropBehavior behavior)
{
	return TRAIT_DROPS | trait_if(behavior == DROP_CASCADE, TRAIT_CASCADES);
}

/*
 * Does ALTER COLUMN TYPE compute new values?  A USING clause that only casts
 * does not count, since it gives the same value however often it runs.
 */
static bool
computes_values(const ColumnDef *column)
{
	const Node *value = column->raw_default;

	while (value != NULL && IsA(value, TypeCast))
		value = ((const TypeCast *) value)->arg;
	return value != NULL && !IsA(value, ColumnRef);
}

static bool
is_not_null(const ColumnDef *column)
{
	foreach_ptr (const Constraint, constraint, column->constraints)
		if (constraint->contype == CONSTR_NOTNULL)
			return true;
	return false;
}

static int
subcommand_traits(const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_AddColumn:
			return trait_if(is_not_null((ColumnDef *) command->def),
							TRAIT_REQUIRES);
		case AT_AlterColumnType:
			return trait_if(computes_values((ColumnDef *) command->def),
							TRAIT_CHANGES_DATA);
		case AT_SetNotNull:
			return TRAIT_REQUIRES;
		case AT_ColumnDefault:
			return command->def ? TRAIT_MOVES_SEQUENCE : TRAIT_REQUIRES;
		case AT_AddIdentity:
		case AT_SetIdentity:
			return TRAIT_MOVES_SEQUENCE;
		case AT_DropColumn:
			return drop_traits(command->behavior);
		case AT_DropConstraint:
			return TRAIT_DROPS_CONSTRAINT;
		case AT_EnableRowSecurity:
		case AT_DisableRowSecurity:
		case AT_ForceRowSecurity:
		case AT_NoForceRowSecurity:
			return TRAIT_SETS_POLICY;
		case AT_DetachPartition:
			return trait_if(((PartitionCmd *) command->def)->concurrent,
							TRAIT_CONCURRENT);
		default:
			return 0;
	}
}

static bool
is_write(const Node *tree)
{
	return IsA(tree, InsertStmt) || IsA(tree, UpdateStmt) ||
		   IsA(tree, DeleteStmt) || IsA(tree, MergeStmt);
}

/* Return the traits of a SELECT or of a write. */
static int
query_traits(Node *query)
{
	int traits = trait_if(is_write(query), TRAIT_CHANGES_DATA);

	foreach_ptr (Node, call, clause_collect(query, T_FuncCall))
		traits |= trait_if(word_among(clause_function(call), "set_config"),
						   TRAIT_SETS_CUSTOM);
	return traits | trait_if(list_length(clause_collect(query, T_RangeVar)) >
								 is_write(query),
							 TRAIT_LOOKS_UP);
}

/* Does a change to such an object affect the tables in it, or of it? */
static int
wide_if_container(ObjectType type)
{
	return trait_if(type == OBJECT_DATABASE || type == OBJECT_ROLE ||
						type == OBJECT_SCHEMA,
					TRAIT_WIDE);
}

/* Return the traits that come from one statement, at any level of a block. */
static int
tree_traits(Node *tree)
{
	const DropStmt *drop = (DropStmt *) tree;
	const IndexStmt *index = (IndexStmt *) tree;
	const GrantStmt *grant = (GrantStmt *) tree;
	const VariableSetStmt *set = (VariableSetStmt *) tree;
	int traits = 0;

	if (is_write(tree) || IsA(tree, SelectStmt))
		return query_traits(tree);

	switch (nodeTag(tree))
	{
		case T_AlterTableStmt:
			foreach_ptr (const AlterTableCmd, command,
						 ((AlterTableStmt *) tree)->cmds)
				traits |= subcommand_traits(command);
			return traits;
		case T_CallStmt:
			return TRAIT_CHANGES_DATA;
		case T_DropStmt:
			return drop_traits(drop->behavior) |
				   wide_if_container(drop->removeType) |
				   trait_if(drop->concurrent, TRAIT_CONCURRENT) |
				   trait_if(drop->removeType == OBJECT_POLICY,
							TRAIT_SETS_POLICY);
		case T_TruncateStmt:
			return drop_traits(((TruncateStmt *) tree)->behavior);
		case T_IndexStmt:
			return trait_if(index->concurrent, TRAIT_CONCURRENT) |
				   trait_if(index->if_not_exists && !index->unique,
							TRAIT_PLAIN_INDEX);
		case T_CreatedbStmt:
		case T_DropdbStmt:
			return TRAIT_DATABASE;
		case T_ReindexStmt:
			return trait_if(find_option(((ReindexStmt *) tree)->params,
										"concurrently") != NULL,
							TRAIT_CONCURRENT);
		case T_RenameStmt:
			return TRAIT_RENAMES |
				   wide_if_container(((RenameStmt *) tree)->renameType);
		case T_AlterObjectSchemaStmt:
			return TRAIT_RENAMES;
		case T_AlterEnumStmt:
			return trait_if(((AlterEnumStmt *) tree)->oldVal != NULL,
							TRAIT_RENAMES);
		case T_AlterOwnerStmt:
			return wide_if_container(((AlterOwnerStmt *) tree)->objectType);
		case T_ViewStmt:
			return trait_if(((ViewStmt *) tree)->replace, TRAIT_REPLACES);
		case T_CreateFunctionStmt:
			return TRAIT_ALTERS_SESSION |
				   trait_if(((CreateFunctionStmt *) tree)->replace,
							TRAIT_REPLACES);
		case T_GrantStmt:
			return trait_if(!grant->is_grant, TRAIT_REVOKES) |
				   wide_if_container(grant->objtype) |
				   trait_if(grant->targtype == ACL_TARGET_ALL_IN_SCHEMA,
							TRAIT_WIDE);
		case T_GrantRoleStmt:
			return trait_if(!((GrantRoleStmt *) tree)->is_grant,
							TRAIT_REVOKES | TRAIT_WIDE);
		case T_AlterSeqStmt:
			return TRAIT_MOVES_SEQUENCE;
		case T_CreatePolicyStmt:
		case T_AlterPolicyStmt:
			return TRAIT_SETS_POLICY;
		case T_VariableSetStmt:
			return trait_if(set->name && strchr(set->name, '.'),
							TRAIT_SETS_CUSTOM);
		case T_AlterDatabaseSetStmt:
		case T_AlterRoleSetStmt:
			return TRAIT_ALTERS_SESSION | TRAIT_WIDE;
		case T_CreateExtensionStmt:
			return TRAIT_CREATES_EXTENSION;
		case T_ImportForeignSchemaStmt:
			return TRAIT_IMPORTS;
		case T_AlterPublicationStmt:
		case T_AlterRoleStmt:
		case T_CreatePublicationStmt:
		case T_DropOwnedStmt:
		case T_DropRoleStmt:
		case T_ReassignOwnedStmt:
			return TRAIT_WIDE;
		default:
			return 0;
	}
}

static int
transaction_traits(TransactionStmtKind kind)
{
	return trait_if(kind == TRANS_STMT_BEGIN || kind == TRANS_STMT_START,
					TRAIT_BEGINS) |
		   trait_if(kind == TRANS_STMT_COMMIT, TRAIT_COMMITS) |
		   trait_if(kind == TRANS_STMT_ROLLBACK, TRAIT_ROLLS_BACK);
}

/* Return the traits that only a top-level statement has. */
static int
outer_traits(Node *tree)
{
	if (IsA(tree, TransactionStmt))
	{
		int traits = transaction_traits(((TransactionStmt *) tree)->kind);

		return traits | TRAIT_INERT |
			   trait_if(traits & (TRAIT_BEGINS | TRAIT_COMMITS), TRAIT_DDL);
	}
	if (IsA(tree, VariableSetStmt) || IsA(tree, CommentStmt))
		return TRAIT_INERT | TRAIT_DDL;
	if (IsA(tree, DoStmt) || IsA(tree, CallStmt))
		return TRAIT_BLOCK;
	if (is_write(tree))
		return TRAIT_DML;
	if (IsA(tree, CreateTableAsStmt))
		return trait_if(((CreateTableAsStmt *) tree)->objtype == OBJECT_MATVIEW,
						TRAIT_DDL);
	return trait_if(GetCommandLogLevel(tree) == LOGSTMT_DDL &&
						!IsA(tree, SelectStmt) &&
						!IsA(tree, RefreshMatViewStmt),
					TRAIT_DDL);
}

/*
 * Return the last part of an object's name, in any form that the parser gives.
 */
static const char *
last_name(const void *object)
{
	if (object == NULL)
		return NULL;
	switch (nodeTag(object))
	{
		case T_String:
			return strVal(object);
		case T_List:
			return last_name(llast((const List *) object));
		case T_RangeVar:
			return ((const RangeVar *) object)->relname;
		case T_TypeName:
			return last_name(((const TypeName *) object)->names);
		case T_ObjectWithArgs:
			return last_name(((const ObjectWithArgs *) object)->objname);
		default:
			return NULL;
	}
}

/*
 * Return the name of the object that a comment is on, or of a column's table.
 */
static const char *
commented_name(const CommentStmt *comment)
{
	const List *names = (const List *) comment->object;

	if (comment->objtype == OBJECT_COLUMN && list_length(names) > 1)
		return last_name(list_nth(names, list_length(names) - 2));
	return last_name(comment->object);
}

/* Return the name of the object, or the table, that a statement acts on. */
static const char *
subject_of(const Node *tree)
{
	switch (nodeTag(tree))
	{
#define SUBJECT(type, field)                                                   \
	case T_##type:                                                             \
		return last_name(((const type *) tree)->field)
		SUBJECT(AlterOwnerStmt, object);
		SUBJECT(AlterSeqStmt, sequence);
		SUBJECT(AlterTableStmt, relation);
		SUBJECT(CompositeTypeStmt, typevar);
		SUBJECT(CreateDomainStmt, domainname);
		SUBJECT(CreateEnumStmt, typeName);
		SUBJECT(CreateFunctionStmt, funcname);
		SUBJECT(CreatePolicyStmt, table);
		SUBJECT(CreateSeqStmt, sequence);
		SUBJECT(CreateStmt, relation);
		SUBJECT(CreateTableAsStmt, into->rel);
		SUBJECT(CreateTrigStmt, relation);
		SUBJECT(DeleteStmt, relation);
		SUBJECT(DropStmt, objects);
		SUBJECT(GrantStmt, objects);
		SUBJECT(IndexStmt, relation);
		SUBJECT(InsertStmt, relation);
		SUBJECT(RenameStmt, relation);
		SUBJECT(UpdateStmt, relation);
		SUBJECT(ViewStmt, view);
#undef SUBJECT
		case T_CommentStmt:
			return commented_name((const CommentStmt *) tree);
		case T_CreateExtensionStmt:
			return ((const CreateExtensionStmt *) tree)->extname;
		default:
			return NULL;
	}
}

/*
 * Return the traits that a word of PL/pgSQL shows.  The lexer is just past it.
 */
static int
keyword_traits(Token word, const Lexer *lexer)
{
	return trait_if(
			   token_is(word, "execute") &&
				   !token_is_any(lexer_peek(lexer), "function procedure on"),
			   TRAIT_WIDE) |
		   trait_if(token_is(word, "when") &&
						token_is(lexer_peek(lexer), "others"),
					TRAIT_CATCHES_ALL);
}

/*
 * Append the words of some SQL, and those of its strings to a depth of
 * "levels".  Returns the keyword_traits() of the words in the strings.
 */
static int
append_names(StringInfo names, const Text *text, int levels)
{
	Lexer lexer = lexer_over(text, text_span(text));
	int traits = 0;
	Token token;

	while ((token = lexer_next(&lexer)).kind != TOKEN_END)
	{
		const Text *inner;

		if (token_is_name(token))
		{
			char *name = token_name(token);

			for (const char *p = name; *p != '\0'; p++)
				appendStringInfoChar(names, pg_ascii_tolower(*p));
			appendStringInfoChar(names, '\n');
			pfree(name);
			traits |= trait_if(levels < MOST_STRING_LEVELS,
							   keyword_traits(token, &lexer));
		}
		else if (token.kind == TOKEN_STRING && levels > 0 &&
				 (inner = literal_text(text, token)) != NULL)
			traits |= append_names(names, inner, levels - 1);
	}
	return traits;
}

/* Move a lexer past the first such token that is outside parentheses. */
static void
skip_past(Lexer *lexer, const char *word)
{
	int depth = 0;
	Token token;

	while ((token = lexer_next(lexer)).kind != TOKEN_END)
	{
		depth += token_nesting(token);
		if (depth == 0 && token_is(token, word))
			return;
	}
}

/* Return a SELECT of the columns that a COPY of a table reads or writes. */
static const char *
copied_columns(const CopyStmt *copy)
{
	StringInfoData columns;

	initStringInfo(&columns);
	foreach_ptr (Node, column, copy->attlist)
		appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "",
						 quote_identifier(strVal(column)));
	return psprintf("SELECT %s FROM %s", columns.len > 0 ? columns.data : "*",
					quote_qualified_identifier(copy->relation->schemaname,
											   copy->relation->relname));
}

/*
 * Return the query that an application's statement is, or that it runs.  A
 * statement that does not parse is taken for one, unless it is of a kind in
 * which pg_stat_statements puts $1 for a name.
 */
static const char *
query_within(const Node *tree, const char *statement)
{
	Lexer lexer = {statement, 0, strlen(statement)};
	Token first = lexer_next(&lexer);
	int start;

	if (tree == NULL)
		return token_is_any(
				   first,
				   "commit deallocate prepare release rollback savepoint set")
				   ? NULL
				   : statement;
	switch (nodeTag(tree))
	{
		case T_PrepareStmt:
			skip_past(&lexer, "as");
			return statement + lexer.offset;
		case T_CopyStmt:
			if (((const CopyStmt *) tree)->relation != NULL)
				return copied_columns((const CopyStmt *) tree);
			start = lexer_peek(&lexer).end;
			skip_past(&lexer, ")");
			return pnstrdup(statement + start, lexer.offset - 1 - start);
		case T_CallStmt:
		case T_DeclareCursorStmt:
		case T_ExplainStmt:
		case T_SelectStmt:
			return statement;
		default:
			return is_write(tree) ? statement : NULL;
	}
}

Profile
profile_of(const char *statement)
{
	const Text *text = text_of_file(statement, strlen(statement));
	List *trees = body_trees("sql", statement);
	Node *outer = trees != NIL ? linitial(trees) : NULL;
	Profile profile = {.query = query_within(outer, statement)};
	StringInfoData names;
	int in_strings;

	if (outer != NULL)
	{
		profile.traits = outer_traits(outer);
		profile.subject = subject_of(outer);
	}
	foreach_ptr (Node, tree, trees)
	{
		profile.traits |= tree_traits(tree);
		if (IsA(tree, CreateExtensionStmt))
			profile.subject = subject_of(tree);
	}
	if (profile.traits & TRAIT_CHANGES_DATA)
		profile.traits &= ~TRAIT_DDL;

	/* The strings of an INSERT are data, and may be most of a large file. */
	initStringInfo(&names);
	appendStringInfoChar(&names, '\n');
	in_strings = append_names(
		&names, text, outer && IsA(outer, InsertStmt) ? 0 : MOST_STRING_LEVELS);
	if (!(profile.traits & TRAIT_DML))
		profile.traits |= in_strings;
	profile.names = names.data;
	return profile;
}
