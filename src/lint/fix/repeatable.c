/*
 * repeatable.c
 *		Fixes that make a statement safe to run twice.
 *
 * A raw parse tree cannot be turned back into SQL, so we wrap or splice the
 * statement's own text.  A statement inside a DO block may use the block's
 * variables, so for that we return NULL, and the rule's general advice is used.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "lint/fix/fix.h"
#include "lint/fix/repeatable.h"

#define MARKER_TABLE "applied_change"

/*
 * Can we wrap the statement in a DO block?  Not if it is in one already, or if
 * it returns rows, for which PL/pgSQL would need an INTO.
 */
static bool
fits_in_block(const SourceStatement *source)
{
	Node *tree = source->tree;

	if (source->nested)
		return false;
	if (IsA(tree, InsertStmt))
		return !has_returning((InsertStmt *) tree);
	if (IsA(tree, UpdateStmt))
		return !has_returning((UpdateStmt *) tree);
	return IsA(tree, MergeStmt);
}

/* Append a semicolon, on a new line if the text may end in a comment. */
static const char *
terminated(const char *text)
{
	const char *last_line = strrchr(text, '\n');

	return psprintf("%s%s;", text,
					strstr(last_line ? last_line : text, "--") ? "\n" : "");
}

/* Make any statement run only once, by inserting a marker row with it. */
static const char *
once_by_marker(const Deploy *deploy, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	const char *file = deploy->migration->script.name;
	const char *identity = psprintf("%s:%d:%s", file ? file : "",
									source->place.line, source->text);
	const char *marker = psprintf(
		"%s-%08x", change->object->name,
		hash_bytes((const unsigned char *) identity, strlen(identity)));
	const char *body = psprintf(
		"#variable_conflict use_column\n"
		"BEGIN\n"
		"    INSERT INTO " MARKER_TABLE " VALUES (%s) ON CONFLICT DO NOTHING;\n"
		"    IF FOUND THEN\n"
		"        %s\n"
		"    END IF;\n"
		"END",
		quote_literal_cstr(marker), terminated(source->text));
	const char *quote = dollar_quote(body, "once");
	Fix fix = fix_begin();

	fix_sql(&fix, "CREATE TABLE IF NOT EXISTS " MARKER_TABLE
				  " (name text PRIMARY KEY);");
	if (change->kind == CHANGE_UPDATE && change->whole_table)
		fix_comment(&fix, "idemkey: ignore unbatched-backfill -- batches would "
						  "need a mark in each row");
	fix_sql(&fix, "DO %s\n%s %s;", quote, body, quote);
	return fix.text.data;
}

/*
 * Return the fix for an update or insert that would be repeated, or NULL.  We
 * cannot just test whether an insert's rows exist, since the table may rightly
 * have equal rows already.
 */
const char *
fix_repeated_write(const Deploy *deploy, const Change *change)
{
	if (IsA(change->node, CopyStmt))
		return "-- COPY into a temporary table, and insert from there with "
			   "WHERE NOT EXISTS.";
	return fits_in_block(deploy->step->source) ? once_by_marker(deploy, change)
											   : NULL;
}

/* Return a statement with words inserted at a location, and a semicolon. */
static const char *
spliced(const char *text, int location, const char *words)
{
	return terminated(
		psprintf("%.*s%s%s", location, text, words, text + location));
}

/* Write the step's CREATE INDEX as a concurrent build that can be run again. */
const char *
fix_index_build(const Deploy *deploy, const char *name)
{
	const SourceStatement *source = deploy->step->source;
	const IndexStmt *index = (IndexStmt *) source->tree;
	const char *words;
	Fix fix = fix_begin();

	fix_no_transaction(&fix);
	words = fix_prepare_build(
		&fix, &deploy->migration->script,
		quote_qualified_identifier(index->relation->schemaname, name),
		index->if_not_exists);
	fix_sql(&fix, "CREATE %sINDEX %s %s ON %s%s",
			index->unique ? "UNIQUE " : "", words, quote_identifier(name),
			index->relation->inh ? "" : "ONLY ",
			terminated(source->text + index->relation->location));
	return fix.text.data;
}

/* Return the fix that lets the step's CREATE INDEX run twice, or NULL. */
static const char *
repeatable_index(const Deploy *deploy, const Object *index)
{
	const SourceStatement *source = deploy->step->source;
	const Table *table = object_table(index);
	Fix fix = fix_begin();

	if (((IndexStmt *) source->tree)->concurrent ||
		(!object_is_new(deploy->model, &table->object) && !table->partitioned))
		return fix_index_build(deploy, index->name);
	if (!object_is_new(deploy->model, &table->object))
		return NULL;

	fix_comment(&fix, "Begin the statement with:");
	fix_comment(&fix, "CREATE %sINDEX IF NOT EXISTS %s ON ...",
				((IndexStmt *) source->tree)->unique ? "UNIQUE " : "",
				quote_identifier(index->name));
	return fix.text.data;
}

/* Return the fix for an index or constraint that has no name, or NULL. */
const char *
fix_unnamed(const Deploy *deploy, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	Fix fix = fix_begin();

	if (source->nested)
		return NULL;
	if (IsA(source->tree, IndexStmt))
		return repeatable_index(deploy, change->object);

	fix_comment(&fix, "Name it, and a second run fails instead:");
	fix_comment(&fix, "ADD CONSTRAINT %s ...",
				quote_identifier(change->object->name));
	return fix.text.data;
}

/* Is the statement an ALTER TABLE that only adds the change's column? */
static bool
adds_one_column(Node *tree, const Change *change)
{
	return IsA(tree, AlterTableStmt) && IsA(change->node, ColumnDef) &&
		   list_length(((AlterTableStmt *) tree)->cmds) == 1;
}

/* Return the fix for a step that fails on a second run, or NULL. */
const char *
fix_name_conflict(const Deploy *deploy, const Change *change)
{
	const SourceStatement *source = deploy->step->source;
	Node *tree = source->tree;

	if (source->nested || deploy->step->session->in_block)
		return NULL;

	if (IsA(tree, InsertStmt) && fits_in_block(source))
		return psprintf("%s\nON CONFLICT DO NOTHING;", source->text);
	if (change->kind == CHANGE_DROP)
		return "-- Add IF EXISTS, or give the statement a file of its own.";
	if (change->kind != CHANGE_CREATE)
		return NULL;

	if (IsA(tree, IndexStmt))
		return repeatable_index(deploy, change->object);
	if (IsA(tree, CreateStmt))
		return spliced(source->text, ((CreateStmt *) tree)->relation->location,
					   "IF NOT EXISTS ");
	if (adds_one_column(tree, change))
		return spliced(source->text, ((ColumnDef *) change->node)->location,
					   "IF NOT EXISTS ");
	return NULL;
}
