/*
 * runner_files.c
 *		Writing a fix as the files that the migration's runner needs.
 *
 * The detectors write fixes for no runner in particular.  Each "-- deploy N:"
 * line begins a file, and the line FIX_NO_TRANSACTION says that the file
 * is bare, which means that it must run outside a transaction.  Here we add the
 * runner's markers, and split a bare file if the runner would send its
 * statements together.
 *
 * A fix that has no such line, and no phase, replaces its statement in place.
 */
#include "postgres.h"

#include "lint/fix/fix.h"
#include "lint/fix/runner_files.h"
#include "lint/source/split.h"

/* A statement, or one line of comment */
typedef struct FixItem
{
	const char *text;
	bool is_statement;
	bool has_body; /* is there a semicolon before its last one? */
} FixItem;

typedef struct FixFile
{
	const char *title; /* NULL for what comes before the first deploy */
	bool is_whole;	   /* is it a file, and not a part of the migration? */
	bool is_bare;
	bool has_body;
	bool is_concurrent; /* does it build an index concurrently? */
	int statements;
	List *items;
} FixFile;

static bool
starts_with(const char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) == 0;
}

/* Append an empty FixFile.  "title" is its deploy's title, or NULL. */
static List *
add_file(List *files, const char *title)
{
	FixFile *file = palloc0(sizeof(FixFile));

	file->title = title;
	file->is_whole = title != NULL;
	return lappend(files, file);
}

/* Append a statement, or a line of comment, to a FixFile. */
static void
add_item(FixFile *file, const char *text, bool is_statement)
{
	FixItem *item = palloc(sizeof(FixItem));

	*item = (FixItem){text, is_statement,
					  is_statement && strchr(text, ';') != strrchr(text, ';')};
	file->items = lappend(file->items, item);
	file->statements += is_statement;
	file->has_body |= item->has_body;
	file->is_concurrent |= is_statement && strstr(text, " CONCURRENTLY ") &&
						   !starts_with(text, "DROP ");
}

/* Read the comments between two statements.  They may begin new files. */
static List *
read_comments(List *files, char *comments)
{
	char *rest;

	for (char *line = strtok_r(comments, "\n", &rest); line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
	{
		FixFile *file = llast(files);

		if (starts_with(line, FIX_DEPLOY))
			files = add_file(files, strchr(line, ':') + strlen(": "));
		else if (strcmp(line, FIX_NO_TRANSACTION) == 0)
			file->is_whole = file->is_bare = true;
		else
		{
			file->is_whole |= starts_with(line, "-- idemkey: phase ");
			add_item(file, line, false);
		}
	}
	return files;
}

/* Parse a fix into FixFiles.  The first holds what precedes any deploy. */
static List *
read_files(const char *fix)
{
	Splitter splitter = {{fix, 0, (int) strlen(fix)}};
	List *files = add_file(NIL, NULL);

	for (;;)
	{
		Piece piece = split_next(&splitter);
		int start = piece.span.start;

		files = read_comments(files,
							  pnstrdup(fix + piece.lead, start - piece.lead));
		if (piece.kind == PIECE_END)
			return files;
		add_item(llast(files), pnstrdup(fix + start, piece.stop - start), true);
	}
}

/* Give each statement of each bare file a file of its own. */
static List *
split_bare_files(const List *files)
{
	List *split = NIL;

	foreach_ptr (FixFile, file, files)
	{
		int left = file->statements;
		bool is_full = true;

		if (!file->is_bare || left < 2)
		{
			split = lappend(split, file);
			continue;
		}
		foreach_ptr (const FixItem, item, file->items)
		{
			if (is_full)
			{
				split = add_file(split, file->title ? file->title
													: "alone in its file");
				((FixFile *) llast(split))->is_bare = true;
			}
			add_item(llast(split), item->text, item->is_statement);
			is_full = item->is_statement && --left > 0;
		}
	}
	return split;
}

/* Add a line to the fix, unless the line is NULL. */
static void
add_line(Fix *fix, const char *line)
{
	if (line != NULL)
		fix_sql(fix, "%s", line);
}

/* Write the markers that open a file. */
static void
write_head(Fix *fix, const Script *script, const FixFile *file)
{
	const FileForm *form = &script->runner->form;
	const char *head = file->is_bare ? form->bare : form->begin;

	if (file->has_body && form->body_option != NULL)
		head = psprintf("%s %s", head, form->body_option);
	add_line(fix, head);
	if (file->is_bare && form->bare_advice != NULL)
		fix_comment(fix, "%s", form->bare_advice);
	if (file->is_bare && script->runner->transaction == RUNNER_ASSUMED)
		fix_no_transaction(fix);
	if (file->is_concurrent && script->runner->lock_setting != NULL)
		fix_comment(fix, FIX_RUNNER_LOCK);
	if (script->has_settings)
		fix_comment(fix, "This needs the same settings as the original file.");
}

/* Write one FixFile, with the markers and any BEGIN that its runner needs. */
static void
write_file(Fix *fix, const Script *script, const FixFile *file)
{
	const Runner *runner = script->runner;
	const FileForm *form = &runner->form;
	bool is_whole = file->is_whole && file->statements > 0;
	bool needs_block = is_whole && !file->is_bare && file->statements > 1 &&
					   runner->transaction == RUNNER_NONE && !runner->one_query;
	int written = 0;

	if (file->title != NULL)
		fix_deploy(fix, "%s", file->title);
	if (is_whole)
		write_head(fix, script, file);
	else if (file->has_body && form->body_option != NULL)
		fix_comment(fix, "This needs the option %s.", form->body_option);

	add_line(fix, needs_block ? "BEGIN;" : NULL);
	foreach_ptr (const FixItem, item, file->items)
	{
		add_line(fix, item->has_body ? form->before_body : NULL);
		add_line(fix, item->text);
		add_line(fix, item->has_body ? form->after_body : NULL);
		if (item->is_statement && ++written < file->statements)
			add_line(fix, form->separator);
	}
	add_line(fix, needs_block ? "COMMIT;" : NULL);
	add_line(fix, is_whole ? form->end : NULL);
}

/* Can the runner be told to run a file outside a transaction? */
bool
runner_can_go_bare(const Runner *runner)
{
	return runner->transaction != RUNNER_WRAPS || runner->form.bare != NULL ||
		   runner->form.bare_advice != NULL;
}

/*
 * Rewrite a fix in the form that the site's runner needs.  The fix becomes
 * advice if its SQL cannot replace the statement, or the runner cannot run it.
 */
const char *
fix_for_runner(const Site *site, RuleId rule, const char *fix)
{
	const Script *script = &site->migration->script;
	const Runner *runner = script->runner;
	List *files = read_files(fix);
	Fix result = fix_begin();
	int statements = 0;
	bool any_bare = false;

	foreach_ptr (const FixFile, file, files)
	{
		statements += file->statements;
		any_bare |= file->is_bare;
	}
	if (statements == 0)
		return fix;

	/* A timeout is added to the file, and replaces nothing. */
	if (site->caveat != NULL && rule != RULE_LOCK_TIMEOUT)
		return fix_as_advice(site->caveat, fix);
	if (any_bare && !runner_can_go_bare(runner))
		return fix_as_advice(
			psprintf("%s runs every file in a transaction, so run each step "
					 "that must be outside one by hand.",
					 runner->name),
			fix);

	if (runner_may_send_whole(runner))
		files = split_bare_files(files);
	foreach_ptr (const FixFile, file, files)
		write_file(&result, script, file);
	return result.text.data;
}
