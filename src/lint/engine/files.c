/*
 * files.c
 *		The files of a run: reading their list, grouping them into deploys, and
 *		pairing each down file with what it undoes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/engine/files.h"
#include "lint/engine/observed.h"

/* Make a LintFile.  Its default role comes from its name. */
static LintFile *
make_file(const char *name, const char *text, int length)
{
	LintFile *file = palloc(sizeof(LintFile));

	if (length > MAX_MIGRATION_MB * 1024 * 1024)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			name ? errmsg("file \"%s\" is larger than %d MB", name,
						  MAX_MIGRATION_MB)
				 : errmsg("script is larger than %d MB", MAX_MIGRATION_MB),
			errhint("Split it, or load its data apart from the migrations."));

	*file = (LintFile){.name = name,
					   .text = text,
					   .length = length,
					   .path = runner_classify(name ? name : "")};
	file->role = file->path.role == PATH_DOWN ? FILE_DOWN : FILE_LINT;
	return file;
}

List *
files_of_script(const text *script, const char *name)
{
	return list_make1(list_make1(
		make_file(name, VARDATA_ANY(script), VARSIZE_ANY_EXHDR(script))));
}

/* Return the Field that has this key, or NULL. */
static const Field *
find_member(const List *members, const char *key)
{
	ListCell *cell;

	foreach (cell, members)
	{
		if (field_is(lfirst(cell), key))
			return lfirst(cell);
	}
	return NULL;
}

/* Read a file's "recorded" array as a List of Recorded statements. */
static List *
read_recorded(const Field *field)
{
	List *all = NIL;

	foreach_ptr (const Field, element, field_elements(field))
	{
		Recorded *recorded = palloc0(sizeof(Recorded));

		foreach_ptr (const Field, member, field_members(element))
		{
			if (field_is(member, "sql"))
				recorded->sql = field_string(member);
			else if (field_is(member, "transaction"))
				recorded->transaction = field_string(member);
			else if (field_is(member, "begun"))
				recorded->begun = field_boolean(member);
		}
		if (recorded->sql == NULL || recorded->transaction == NULL)
			field_invalid(element, "an object with sql and a transaction");
		all = lappend(all, recorded);
	}
	return all;
}

/* Store one member of a file's JSON object, other than its name and script. */
static void
read_property(LintFile *file, const Field *field)
{
	static const char *const roles[] = {[FILE_LINT] = "lint",
										[FILE_DEPLOYED] = "history",
										[FILE_DOWN] = "down"};

	if (field_is(field, "role"))
		file->role = field_choice(field, roles, lengthof(roles),
								  "\"lint\", \"history\" or \"down\"");
	else if (field_is(field, "deploy"))
		file->deploy = field_scalar(field);
	else if (field_is(field, "edited"))
		file->edited = field_boolean(field);
	else if (field_is(field, "transaction"))
	{
		file->transaction = options_read_transaction(field);
		file->has_transaction = true;
	}
	else if (field_is(field, "runner"))
		file->runner = options_read_runner(field);
	else if (field_is(field, "allowances"))
		file->allowances = (int) strtol(field_scalar(field), NULL, 10);
	else if (field_is(field, "observed") || field_is(field, "faults"))
	{
		file->observed = list_concat(file->observed, observed_read(field));
		file->was_run |= field_is(field, "observed");
	}
	else if (field_is(field, "recorded"))
	{
		file->is_unseen = field->value.type == jbvNull;
		file->recorded = file->is_unseen ? NIL : read_recorded(field);
		file->is_recorded = true;
	}
	else if (!field_is(field, "name") && !field_is(field, "script"))
		field_unknown(
			field,
			"name, script, deploy, role, runner, transaction and edited");
}

/* Make a LintFile from one element of the "files" argument. */
static LintFile *
read_file(const Field *field)
{
	List *members = field_members(field);
	const Field *name = find_member(members, "name");
	const Field *script = find_member(members, "script");
	LintFile *file;

	if (script == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has no \"script\"", field->path));
	if (script->value.type != jbvString)
		field_invalid(script, "a string");

	file =
		make_file(name ? field_string(name) : NULL,
				  script->value.val.string.val, script->value.val.string.len);
	foreach_ptr (Field, each, members)
		read_property(file, each);
	return file;
}

/*
 * Open a file's Script.  Options override the file's own directives.  Sets
 * *ignored to the rules that the options turn off for the file.
 */
void
file_open(const LintFile *file, const Options *options, Script *script,
		  RuleSet *ignored)
{
	FileOptions own = options_for_file(options, file->name);

	*script = (Script){.name = file->name,
					   .text = pnstrdup(file->text, file->length),
					   .length = file->length,
					   .transaction = file->has_transaction ? file->transaction
															: own.transaction,
					   .variables = options->variables,
					   .given_runner = options->runner,
					   .folder_runner = file->runner,
					   .is_recorded = file->is_recorded,
					   .recorded = file->recorded};
	script_open(script);

	if (own.phase != PHASE_NONE)
		script->phase = own.phase;
	if (own.recovery != NULL)
		script->recovery = own.recovery;
	script->backfilled = list_concat(script->backfilled, own.backfilled);
	*ignored = own.ignored;
}

/* Does a down file have a statement, and no syntax error? */
static bool
file_can_undo(const LintFile *file, const Options *options)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "lint down file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Script script;
	RuleSet ignored;
	bool can_undo;

	file_open(file, options, &script, &ignored);
	can_undo = script_can_undo(&script, true);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return can_undo;
}

/* Return the file at this position if the down file undoes it, or else NULL. */
static LintFile *
undone_at(const List *files, const LintFile *down, int position)
{
	LintFile *up;

	if (position < 0 || position >= list_length(files))
		return NULL;
	up = list_nth(files, position);
	return runner_undoes(&down->path, &up->path) ? up : NULL;
}

/*
 * Find the file that a down file undoes, by their names.  We search outwards
 * from the down file, since a pair is nearly always adjacent.
 */
static LintFile *
undone_by_name(const List *files, const LintFile *down)
{
	LintFile *up = NULL;

	for (int gap = 1; up == NULL && gap < list_length(files); gap++)
	{
		up = undone_at(files, down, down->position - gap);
		if (up == NULL)
			up = undone_at(files, down, down->position + gap);
	}
	return up;
}

/* Do both files name a deploy, and the same one? */
static bool
same_deploy(const LintFile *a, const LintFile *b)
{
	return a->deploy && b->deploy && strcmp(a->deploy, b->deploy) == 0;
}

/*
 * Set has_down_file in what a down file undoes: the file with the matching
 * name, or else every file of its deploy, or else the file before it.
 */
static void
pair_down_file(const List *files, const LintFile *down)
{
	LintFile *named = undone_by_name(files, down);
	LintFile *previous = NULL;
	bool in_deploy = false;

	if (named != NULL)
	{
		named->has_down_file = true;
		return;
	}

	foreach_ptr (LintFile, file, files)
	{
		if (file->role == FILE_DOWN)
			continue;
		if (same_deploy(file, down))
			file->has_down_file = in_deploy = true;
		if (file->position < down->position)
			previous = file;
	}
	if (!in_deploy && previous != NULL)
		previous->has_down_file = true;
}

/*
 * Group consecutive files into deploys.  A down file always joins the deploy of
 * the files before it.
 */
static List *
group_deploys(const List *files)
{
	List *deploys = NIL;
	const LintFile *previous = NULL;

	foreach_ptr (LintFile, file, files)
	{
		if (deploys == NIL || (file->role != FILE_DOWN && previous != NULL &&
							   !same_deploy(previous, file)))
			deploys = lappend(deploys, NIL);
		llast(deploys) = lappend(llast(deploys), file);
		if (file->role != FILE_DOWN)
			previous = file;
	}
	return deploys;
}

/*
 * Set "newer" in each file to be linted that comes after a deployed file of its
 * folder with a higher version.  The deployed files of a folder are in order.
 */
static void
find_late_files(const List *files)
{
	List *newest = NIL; /* the last deployed file of each folder */

	foreach_ptr (LintFile, file, files)
	{
		LintFile *deployed = NULL;

		CHECK_FOR_INTERRUPTS();
		if (file->path.role != PATH_UP)
			continue;
		foreach_ptr (LintFile, each, newest)
			if (paths_share_history(&each->path, &file->path))
				deployed = each;
		if (file->role == FILE_DEPLOYED)
			newest = lappend(list_delete_ptr(newest, deployed), file);
		else if (deployed != NULL &&
				 runner_compare_versions(&file->path, &deployed->path) < 0)
			file->newer = deployed->name;
	}
}

List *
files_read(Jsonb *jsonb, const Options *options)
{
	List *files = NIL;

	foreach_ptr (Field, field, field_elements(field_root(jsonb, "files")))
	{
		LintFile *file = read_file(field);

		file->position = list_length(files);
		files = lappend(files, file);
	}

	foreach_ptr (const LintFile, file, files)
	{
		CHECK_FOR_INTERRUPTS();
		if (file->role == FILE_DOWN && file_can_undo(file, options))
			pair_down_file(files, file);
	}
	find_late_files(files);
	return group_deploys(files);
}
