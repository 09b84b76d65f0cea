/*
 * hints.c
 *		What the conditions in some SQL say about the values that would meet
 *		them.
 *
 * We read raw parse trees, because a migration's later statements cannot be
 * analysed until its earlier ones have run.  A hint is only a guess.  The
 * server checks every row that is made from one, so a wrong hint costs nothing
 * but a missed condition.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "lint/model/term.h"
#include "lint/query/clause.h"
#include "lint/source/script.h"
#include "rehearsal/rows/extremes.h"

/*
 * A statement with more than this, such as a long VALUES list, gives no more.
 */
#define MOST_HINTS 200

/* How many of an expression's columns each get a row in which they are null */
#define MOST_INPUTS 3

/*
 * A condition on the result of one of these is taken as one on its argument.
 */
#define TRANSPARENT "lower upper btrim ltrim rtrim abs to_jsonb date"
#define LENGTHS "length char_length character_length octet_length"
#define CUTS "left right substr substring"
#define SEARCHES                                                               \
	"split_part replace position strpos string_to_array string_to_table "      \
	"starts_with array_remove array_replace array_position"
#define REGEX_SEARCHES                                                         \
	"regexp_replace regexp_match regexp_matches regexp_split_to_array "        \
	"regexp_split_to_table regexp_like substring"
#define JSON_PATHS                                                             \
	"jsonb_extract_path jsonb_extract_path_text json_extract_path "            \
	"json_extract_path_text"
#define JSON_ARRAYS                                                            \
	"jsonb_array_elements jsonb_array_elements_text jsonb_array_length "       \
	"json_array_elements json_array_elements_text json_array_length"

typedef struct HintReader
{
	List *enums;			  /* the CreateEnumStmts so far */
	List *tables;			  /* the RangeVars of the statement */
	const RangeVar *inserted; /* the one that it inserts into, or NULL */
	bool negated;
	bool exclusive; /* is the operator < or >? */
	List *hints;

	/* For extremes.c */
	List *shrinkings;
	List *ceilings; /* Hints: the upper bounds of columns */
	List
		*inputs; /* Hints: the other columns that a column is recomputed with */

	List *
		elements; /* the RangeFunctions that give the elements of JSON arrays */
} HintReader;

/* List the texts of a constant, or of a list or array of constants. */
static List *
constants_in(Node *node)
{
	List *texts = NIL;

	node = clause_bare(node);
	if (node != NULL && IsA(node, A_ArrayExpr))
		node = (Node *) ((A_ArrayExpr *) node)->elements;
	if (node == NULL || !IsA(node, List))
		node = (Node *) list_make1(node);

	foreach_ptr (Node, element, (List *) node)
		if (constant_text(element) != NULL)
			texts = lappend(texts, unconstify(char *, constant_text(element)));
	return texts;
}

/* Likewise, where a constant such as '{a,b}' is itself an array. */
static List *
elements_in(Node *node)
{
	List *texts = NIL;

	if (constant_text(node) == NULL)
		return constants_in(node);
	for (char *text = strtok(pstrdup(constant_text(node)), "{}, \""); text;
		 text = strtok(NULL, "{}, \""))
		texts = lappend(texts, text);
	return texts;
}

static Node *
argument(Node *call, int index)
{
	List *arguments = castNode(FuncCall, clause_bare(call))->args;

	return index < list_length(arguments) ? list_nth(arguments, index) : NULL;
}

static const char *
table_called(const HintReader *reader, const char *alias)
{
	foreach_ptr (const RangeVar, table, reader->tables)
		if (alias ? strcmp(range_alias(table), alias) == 0
				  : list_length(reader->tables) == 1)
			return table->relname;
	return NULL;
}

static Hint *
below(Hint *hint, const List *keys)
{
	if (hint != NULL)
		hint->path = list_concat_copy(hint->path, keys);
	return hint;
}

static Node *
call_of(const RangeFunction *range)
{
	return linitial(linitial(range->functions));
}

/* Is a column reference the value that a function in FROM returns? */
static bool
names_element(const RangeFunction *range, Node *reference)
{
	const char *qualifier = clause_qualifier(reference);
	const char *column = clause_column(reference);
	const Alias *alias = range->alias;

	if (alias == NULL)
		return qualifier == NULL && strcmp(column, "value") == 0;
	if (qualifier != NULL)
		return strcmp(qualifier, alias->aliasname) == 0;
	return alias->colnames != NIL
			   ? strcmp(column, strVal(linitial(alias->colnames))) == 0
			   : strcmp(column, alias->aliasname) == 0 ||
					 strcmp(column, "value") == 0;
}

/*
 * If an expression reads one column, or a part of a JSON column, return a new
 * Hint that names it.  Otherwise return NULL.
 */
static Hint *
subject_of(const HintReader *reader, Node *node)
{
	const char *function = clause_function(node);
	const char *operator_name = clause_operator(node);
	Hint *hint;

	check_stack_depth();
	node = clause_bare(node);
	if (node == NULL)
		return NULL;
	if (IsA(node, CoalesceExpr))
		return subject_of(reader, linitial(((CoalesceExpr *) node)->args));
	if (word_among(function, TRANSPARENT))
		return subject_of(reader, argument(node, 0));
	if (word_among(function, JSON_PATHS))
		return below(subject_of(reader, argument(node, 0)),
					 constants_in((Node *) ((FuncCall *) node)->args));
	if (word_among(function, JSON_ARRAYS))
		return below(subject_of(reader, argument(node, 0)), list_make1("0"));
	if (word_among(operator_name, "-> ->>"))
		return below(subject_of(reader, ((A_Expr *) node)->lexpr),
					 constants_in(((A_Expr *) node)->rexpr));
	if (word_among(operator_name, "#> #>>"))
		return below(subject_of(reader, ((A_Expr *) node)->lexpr),
					 elements_in(((A_Expr *) node)->rexpr));
	if (clause_column(node) == NULL)
		return NULL;
	foreach_ptr (const RangeFunction, range, reader->elements)
	{
		if (names_element(range, node))
		{
			HintReader outer = *reader;

			outer.elements =
				list_delete_ptr(list_copy(reader->elements), (void *) range);
			return subject_of(&outer, call_of(range));
		}
	}

	hint = palloc0(sizeof(Hint));
	hint->table = table_called(reader, clause_qualifier(node));
	hint->column = clause_column(node);
	return hint;
}

/* Add a hint about a subject, which may be NULL. */
static void
add(HintReader *reader, const Hint *subject, HintKind kind, const char *text)
{
	Hint *hint;

	if (subject == NULL || list_length(reader->hints) >= MOST_HINTS)
		return;
	hint = palloc(sizeof(Hint));
	*hint = *subject;
	hint->kind = kind;
	hint->text = text;
	hint->exclusive = reader->exclusive;
	hint->negated = reader->negated && kind <= HINT_NULL && !hint->required;
	reader->hints = lappend(reader->hints, hint);
}

static void
add_each(HintReader *reader, const Hint *subject, HintKind kind,
		 const List *texts)
{
	foreach_ptr (const char, text, texts)
		add(reader, subject, kind, text);
}

static void
add_keys(HintReader *reader, Node *document, const List *keys)
{
	foreach_ptr (char, key, keys)
		add(reader, below(subject_of(reader, document), list_make1(key)),
			HINT_PRESENT, NULL);
}

static void
add_truth(HintReader *reader, Node *node, bool truth)
{
	bool negated = reader->negated;

	reader->negated = false;
	add(reader, subject_of(reader, node), HINT_EQUAL,
		truth != negated ? "true" : "false");
	reader->negated = negated;
}

/* Read "left = right" or an inequality, as "kind" says of the left side. */
static void
read_comparison(HintReader *reader, Node *left, Node *right, HintKind kind)
{
	const Hint *subject = subject_of(reader, left);

	if (word_among(clause_function(left), LENGTHS) && kind != HINT_BELOW)
		add_each(reader, subject_of(reader, argument(left, 0)), HINT_LENGTH,
				 constants_in(right));
	else if (word_among(clause_function(left), "jsonb_typeof json_typeof") &&
			 word_among(constant_text(right), "array"))
		add_keys(reader, argument(left, 0), list_make1("0"));
	else if (kind == HINT_ABOVE && clause_reads_clock(right))
		add(reader, subject, kind, NULL);
	else if (kind == HINT_EQUAL && !reader->negated &&
			 subject_of(reader, right) != NULL)
		add(reader, subject, HINT_JOINED, NULL);
	else
		add_each(reader, subject, kind, constants_in(right));
}

static void
read_operator(HintReader *reader, const char *name, Node *left, Node *right)
{
	const Hint *subject = subject_of(reader, left);

	if (word_among(name, "= <>"))
	{
		read_comparison(reader, left, right, HINT_EQUAL);
		read_comparison(reader, right, left, HINT_EQUAL);
	}
	else if (word_among(name, "> >= < <="))
	{
		read_comparison(reader, left, right,
						*name == '>' ? HINT_ABOVE : HINT_BELOW);
		read_comparison(reader, right, left,
						*name == '>' ? HINT_BELOW : HINT_ABOVE);
	}
	else if (word_among(name, "~~ ~~* !~~ !~~*"))
		add_each(reader, subject, HINT_LIKE, constants_in(right));
	else if (word_among(name, "~ ~* !~ !~*"))
		add_each(reader, subject, HINT_REGEX, constants_in(right));
	else if (word_among(name, "@> && <@"))
		add_each(reader, subject, HINT_JSON, constants_in(right));
	else if (word_among(name, "? -"))
		add_keys(reader, left, constants_in(right));
	else if (word_among(name, "?| ?&"))
		add_keys(reader, left, elements_in(right));
	else if (word_among(name, "#-"))
		add(reader, below(subject_of(reader, left), elements_in(right)),
			HINT_PRESENT, NULL);
}

/*
 * Note a column that an operator makes smaller.  The outermost operator of a
 * chain such as "n / 60 / 60" comes first, and has the factor of them all.
 */
static void
read_shrinking(HintReader *reader, Node *node)
{
	Shrinking *shrinking = palloc0(sizeof(Shrinking));
	bool shrinks = false;

	shrinking->factor = 1;
	for (; word_among(clause_operator(node), "- / * >>");
		 node = ((A_Expr *) clause_bare(node))->lexpr)
	{
		const char *name = clause_operator(node);
		double number =
			fabs(clause_number(((A_Expr *) clause_bare(node))->rexpr));

		shrinks |= *name != '*' || number < 1;
		if (*name == '>')
			shrinking->factor *= pow(2, number);
		else if (*name != '*' || number < 1)
			shrinking->factor *= number > 0 ? Max(number, 1 / number) : number;
	}
	shrinking->subject = shrinks ? subject_of(reader, node) : NULL;
	if (shrinking->subject != NULL &&
		list_length(reader->shrinkings) < MOST_HINTS)
		reader->shrinkings = lcons(shrinking, reader->shrinkings);
}

/* Note the upper bound of a column.  "value" may be any expression. */
static void
read_ceiling(HintReader *reader, Node *column, Node *value)
{
	Hint *hint = subject_of(reader, column);

	if (hint == NULL || constant_text(value) == NULL || reader->negated)
		return;
	hint->kind = HINT_BELOW;
	hint->text = constant_text(value);
	hint->exclusive = true;
	reader->ceilings = lappend(reader->ceilings, hint);
}

static void
read_expression(HintReader *reader, A_Expr *expression)
{
	const char *name = strVal(llast(expression->name));
	Node *left = expression->lexpr;
	Node *right = expression->rexpr;
	bool negated = reader->negated;

	reader->negated ^= word_among(name, "<> !~~ !~~* !~ !~*") ||
					   expression->kind == AEXPR_DISTINCT;
	reader->exclusive = word_among(name, "< >");
	read_shrinking(reader, (Node *) expression);
	if (word_among(name, "< <="))
		read_ceiling(reader, left, right);

	if (expression->kind == AEXPR_BETWEEN)
	{
		read_comparison(reader, left, linitial((List *) right), HINT_ABOVE);
		read_ceiling(reader, left, lsecond((List *) right));
	}
	else if (expression->kind == AEXPR_SIMILAR)
		add_each(reader, subject_of(reader, left), HINT_LIKE,
				 constants_in(argument(right, 0)));
	else if (expression->kind == AEXPR_OP_ANY && constant_text(right) != NULL)
		add_each(reader, subject_of(reader, left), HINT_EQUAL,
				 elements_in(right));
	else
		read_operator(reader, name, left, right);
	reader->negated = negated;
}

static void
read_call(HintReader *reader, Node *call)
{
	const char *name = clause_function(call);
	Hint *subject = subject_of(reader, argument(call, 0));
	List *constants = constants_in(argument(call, 1));

	if (word_among(name, CUTS) && subject != NULL &&
		isfinite(clause_number(argument(call, 1))))
	{
		Shrinking *shrinking = palloc(sizeof(Shrinking));

		subject->kind = HINT_LENGTH;
		*shrinking =
			(Shrinking){subject, fabs(clause_number(argument(call, 1)))};
		reader->shrinkings = lappend(reader->shrinkings, shrinking);
	}
	else if (word_among(name, SEARCHES))
		add_each(reader, subject, HINT_SEPARATOR, constants);
	else if (word_among(name, REGEX_SEARCHES))
		add_each(reader, subject, HINT_REGEX, constants);
	else if (word_among(name, "btrim ltrim rtrim"))
		add(reader, subject, HINT_LIKE,
			psprintf("%1$s%%%1$s",
					 constants ? (char *) linitial(constants) : " "));
}

/* A cast fails on most text, so offer values that it would accept. */
static void
read_cast(HintReader *reader, Node *value, const TypeName *type)
{
	const char *name = strVal(llast(type->names));
	Hint *subject = subject_of(reader, value);

	if (subject == NULL || word_among(name, "text varchar"))
		return;
	subject->required = true;
	foreach_ptr (const CreateEnumStmt, created, reader->enums)
	{
		if (strcmp(strVal(llast(created->typeName)), name) != 0)
			continue;
		foreach_ptr (Node, label, created->vals)
			add(reader, subject, HINT_EQUAL, strVal(label));
		return;
	}
	add(reader, subject, HINT_CAST, name);
}

static void
read_stored(HintReader *reader, const RangeVar *table, const ResTarget *target,
			Node *value)
{
	if (constant_text(value) != NULL)
		add(reader, &(Hint){table->relname, target->name}, HINT_REFERENCE,
			constant_text(value));
}

/* If a column is computed from itself, note the others that go into it. */
static void
read_inputs(HintReader *reader, const ResTarget *target)
{
	List *others = NIL;
	bool reads_itself = false;

	foreach_ptr (Node, reference, clause_collect(target->val, T_ColumnRef))
	{
		Hint *subject = subject_of(reader, reference);

		if (subject != NULL && strcmp(subject->column, target->name) == 0)
			reads_itself = true;
		else if (subject != NULL && list_length(others) < MOST_INPUTS)
			others = lappend(others, subject);
	}
	if (reads_itself)
		reader->inputs = list_concat(reader->inputs, others);
}

static void
read_insert(HintReader *reader, const InsertStmt *insert)
{
	const SelectStmt *source = (SelectStmt *) insert->selectStmt;

	foreach_ptr (const List, row, source ? source->valuesLists : NIL)
		for (int i = 0; i < Min(list_length(row), list_length(insert->cols));
			 i++)
			read_stored(reader, insert->relation, list_nth(insert->cols, i),
						list_nth(row, i));
}

static void
read_node(HintReader *reader, Node *node)
{
	switch (nodeTag(node))
	{
		case T_A_Expr:
			read_expression(reader, (A_Expr *) node);
			break;
		case T_FuncCall:
			read_call(reader, node);
			break;
		case T_TypeCast:
			read_cast(reader, ((TypeCast *) node)->arg,
					  ((TypeCast *) node)->typeName);
			break;
		case T_NullTest:
			if ((((NullTest *) node)->nulltesttype == IS_NULL) !=
				reader->negated)
				add(reader,
					subject_of(reader, (Node *) ((NullTest *) node)->arg),
					HINT_NULL, NULL);
			break;
		case T_BooleanTest:
			add_truth(reader, (Node *) ((BooleanTest *) node)->arg,
					  ((BooleanTest *) node)->booltesttype == IS_TRUE ||
						  ((BooleanTest *) node)->booltesttype == IS_NOT_FALSE);
			break;
		case T_BoolExpr:
			foreach_ptr (Node, operand, ((BoolExpr *) node)->args)
				add_truth(reader, operand, true);
			break;
		case T_CaseExpr:
			foreach_ptr (const CaseWhen, when, ((CaseExpr *) node)->args)
				read_comparison(reader, (Node *) ((CaseExpr *) node)->arg,
								(Node *) when->expr, HINT_EQUAL);
			break;
		case T_InsertStmt:
			read_insert(reader, (InsertStmt *) node);
			break;
		case T_UpdateStmt:
			foreach_ptr (const ResTarget, set,
						 ((UpdateStmt *) node)->targetList)
			{
				read_stored(reader, ((UpdateStmt *) node)->relation, set,
							set->val);
				read_inputs(reader, set);
			}
			break;
		default:
			break;
	}
}

/*
 * Read the query of a NOT EXISTS or a NOT IN.  It is met if its tables have no
 * such row, unless the statement needs rows of the same table.
 */
static void
read_anti_join(HintReader *reader, Node *query)
{
	List *inner = clause_collect(query, T_RangeVar);

	foreach_ptr (const RangeVar, table, inner)
	{
		bool is_needed = false;

		foreach_ptr (const RangeVar, other, reader->tables)
			is_needed |= strcmp(other->relname, table->relname) == 0 &&
						 other != reader->inserted &&
						 !list_member_ptr(inner, other);
		if (!is_needed)
			add(reader, &(Hint){table->relname, ""}, HINT_ABSENT, NULL);
	}
}

static bool
walk(Node *node, HintReader *reader)
{
	bool negates;
	const Hint *subject;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, SubLink) && reader->negated)
	{
		read_anti_join(reader, ((SubLink *) node)->subselect);
		return false;
	}
	negates = IsA(node, BoolExpr) && ((BoolExpr *) node)->boolop == NOT_EXPR;
	reader->negated ^= negates;
	read_node(reader, node);
	if ((subject = subject_of(reader, node)) != NULL && subject->path != NIL)
		add(reader, subject, HINT_PRESENT, NULL);
	raw_expression_tree_walker(node, walk, reader);
	reader->negated ^= negates;
	return false;
}

/* List the queries and expressions by which a statement reads rows. */
static List *
queries_in(Node *tree)
{
	List *queries = NIL;

	if (IsA(tree, CreateTableAsStmt))
		return queries_in(((CreateTableAsStmt *) tree)->query);
	if (IsA(tree, SelectStmt) || IsA(tree, InsertStmt) ||
		IsA(tree, UpdateStmt) || IsA(tree, DeleteStmt) || IsA(tree, MergeStmt))
		return list_make1(tree);
	if (!IsA(tree, AlterTableStmt))
		return NIL;

	foreach_ptr (const AlterTableCmd, command, ((AlterTableStmt *) tree)->cmds)
		if (command->subtype == AT_AlterColumnType)
			queries =
				lappend(queries, ((ColumnDef *) command->def)->raw_default);
	return queries;
}

/* Append the Lists of hints for one statement's rows. */
static List *
hints_of_tree(HintReader *reader, Node *tree, List *lists)
{
	Node *queries = (Node *) queries_in(tree);
	List *roomy;

	*reader =
		(HintReader){IsA(tree, CreateEnumStmt) ? lappend(reader->enums, tree)
											   : reader->enums};
	reader->tables = IsA(tree, AlterTableStmt)
						 ? list_make1(((AlterTableStmt *) tree)->relation)
						 : clause_collect(queries, T_RangeVar);
	reader->inserted =
		IsA(tree, InsertStmt) ? ((InsertStmt *) tree)->relation : NULL;
	foreach_ptr (RangeFunction, range, clause_collect(queries, T_RangeFunction))
		if (word_among(clause_function(call_of(range)), JSON_ARRAYS))
			reader->elements = lappend(reader->elements, range);
	walk(queries, reader);

	if (reader->hints != NIL)
		lists = lappend(lists, reader->hints);
	if ((roomy = hints_with_room(reader->hints, reader->shrinkings,
								 reader->ceilings)) != NIL)
		lists = lappend(lists, roomy);
	foreach_ptr (const Hint, input, reader->inputs)
		lists = lappend(lists, hints_with_null(reader->hints, input));
	return lists;
}

List *
hints_of_statements(const List *statements)
{
	HintReader reader = {0};
	List *lists = NIL;

	foreach_ptr (const char, statement, statements)
		foreach_ptr (Node, tree, body_trees("sql", statement))
			lists = hints_of_tree(&reader, tree, lists);
	return lists;
}

List *
hints_of_constraint(const char *expression)
{
	List *lists =
		hints_of_statements(list_make1(psprintf("SELECT %s", expression)));
	List *useful = NIL;

	foreach_ptr (Hint, hint, lists ? linitial(lists) : NIL)
		if (!hint->negated && hint->kind != HINT_NULL &&
			hint->kind != HINT_JOINED)
			useful = lappend(useful, hint);
	return useful;
}
