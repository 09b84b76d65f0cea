/*
 * find.c
 *		Finding the migrations that paths stand for, and those around them.
 *
 * A history is the migrations of one folder, in the order in which they run.
 * Each file that the user asks for, by name or through a folder above it,
 * belongs to a history.  We add that history's other files, since they define
 * the schema.  Files that are given by name and match no runner's pattern
 * instead form one history of their own, in the order given.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/detect.h"
#include "cli/history/find.h"
#include "cli/history/folder.h"
#include "cli/history/journal.h"
#include "cli/history/sqitch.h"

#define STDIN_NAME "<stdin>"

/* Is the file a down migration, by its runner's pattern or by its suffix? */
static bool
is_down(const MigrationFile *file)
{
	return file->layout.role == PATH_DOWN ||
		   pg_str_endswith(file->layout.path, "/down.sql") ||
		   pg_str_endswith(file->layout.path, ".down.sql");
}

/*
 * Find or add a folder's history.  "folder" is NULL for files listed by name.
 */
static History *
history_of(Array *histories, const char *folder)
{
	History *history;

	/* Files come folder by folder, so search from the newest history. */
	for (int i = histories->count - 1; i >= 0; i--)
	{
		history = histories->items[i];
		if (paths_equal(folder, history->folder))
			return history;
	}
	history = pg_malloc0(sizeof(History));
	history->folder = folder;
	array_append(histories, history);
	return history;
}

/*
 * Add a file that the user asked for to its history.  by_name says that the
 * user gave the file itself, and not a folder above it.
 */
static void
ask_for(Array *histories, MigrationFile *file, bool by_name)
{
	const char *plan = file->path ? sqitch_plan_of(file->path) : NULL;
	History *history;

	if (plan != NULL)
		history = history_of(histories, sqitch_folder(plan));
	else if (by_name && file->layout.role == PATH_OTHER &&
			 !file->layout.own_folder)
		history = history_of(histories, NULL);
	else
		history = history_of(histories, history_folder(file));
	history->plan = plan;
	file->asked_for = true;
	array_append(&history->files, file);
}

/* Ask for every migration below a folder.  "typed" is the user's spelling. */
static void
ask_for_folder(Array *histories, const char *typed, const Search *search)
{
	const char *folder = path_absolute(typed);
	Array found =
		folder_list(folder, search->takes_all ? REACH_ANY_FILE : REACH_ALL);
	bool has_sql = search->takes_all;

	for (int i = 0; i < found.count; i++)
	{
		const char *below = found.items[i];
		const char *name =
			strcmp(typed, ".") == 0 ? below : path_join(typed, below);
		MigrationFile *file = migration_file(path_join(folder, below), name);

		has_sql |= !file->layout.is_code;
		ask_for(histories, file, false);
	}
	if (!has_sql)
		warn("there is no SQL file in \"%s\"", typed);
}

/*
 * Make the file for standard input.  If "typed" is not NULL, the input is an
 * editor's buffer, and replaces the file at that path, which need not exist.
 */
static MigrationFile *
input_file(const char *typed)
{
	MigrationFile *file;

	if (typed == NULL)
		return migration_file(NULL, STDIN_NAME);
	file = migration_file(path_absolute(typed), typed);
	file->text = read_text(NULL, file->name);
	file->is_buffer = true;
	return file;
}

/*
 * Does the path have an extension, and name neither SQL nor a code migration?
 */
static bool
is_other_kind(const char *path)
{
	return !is_sql_name(path) && strchr(path_name(path), '.') != NULL &&
		   !runner_classify(path_absolute(path)).is_code;
}

/* Ask for the files that one PATH argument stands for. */
static void
ask_for_path(Array *histories, const char *typed, const Search *search)
{
	struct stat status;

	if (strcmp(typed, "-") == 0)
		ask_for(histories, input_file(search->stdin_path), true);
	else if (stat(typed, &status) != 0)
		fail("could not open \"%s\": %m", typed);
	else if (S_ISDIR(status.st_mode))
		ask_for_folder(histories, typed, search);
	else if (search->takes_all)
		ask_for(histories, migration_file(path_absolute(typed), typed), false);
	else if (search->skip_others && is_other_kind(typed))
		warn_about("not SQL", typed,
				   psprintf("skipping \"%s\", which is not named as a SQL file",
							typed));
	else
		ask_for(histories, migration_file(path_absolute(typed), typed), true);
}

/* Add all the migrations of a history's folder.  This may add duplicates. */
static void
add_neighbours(History *history, bool takes_all)
{
	Reach reach = takes_all							? REACH_ANY_FILE
				  : is_flyway_root(history->folder) ? REACH_ALL
													: REACH_HISTORY;
	Array found = {0};

	/* The folder of an unsaved buffer may not exist yet. */
	if (access(history->folder, F_OK) == 0)
		found = folder_list(history->folder, reach);
	for (int i = 0; i < found.count; i++)
	{
		const char *path = path_join(history->folder, found.items[i]);
		MigrationFile *file = migration_file(path, path_shown(path));

		if ((takes_all || file->layout.role != PATH_OTHER) &&
			strcmp(history_folder(file), history->folder) == 0)
			array_append(&history->files, file);
	}
}

/*
 * Sort in running order.  Among duplicates of a file, an editor's buffer comes
 * first, and then a duplicate that was asked for.
 */
static int
compare_files(const void *a, const void *b)
{
	const MigrationFile *first = *(MigrationFile *const *) a;
	const MigrationFile *second = *(MigrationFile *const *) b;
	int order = runner_compare_paths(&first->layout, &second->layout);

	if (order == 0)
		order = strcmp(first->path, second->path);
	if (order == 0)
		order = second->is_buffer - first->is_buffer;
	return order != 0 ? order : second->asked_for - first->asked_for;
}

/* Does the file at this position have the same path as an earlier one? */
static bool
is_repeat(const History *history, int position)
{
	const MigrationFile *file = history->files.items[position];

	for (int i = position - 1; i >= 0; i--)
	{
		const MigrationFile *earlier = history->files.items[i];

		if (paths_equal(file->path, earlier->path))
			return true;

		/* A folder's files are sorted, so duplicates are adjacent. */
		if (history->folder)
			break;
	}
	return false;
}

/*
 * Does one file undo another?  Files of no known runner pair up as NAME.up.sql
 * and NAME.down.sql.
 */
static bool
undoes(const MigrationFile *down, const MigrationFile *up)
{
	int stem = strlen(down->layout.path) - strlen("down.sql");

	if (down->layout.role == PATH_DOWN)
		return runner_undoes(&down->layout, &up->layout);
	return strncmp(down->layout.path, up->layout.path, stem) == 0 &&
		   strcmp(up->layout.path + stem, "up.sql") == 0;
}

/*
 * Set "down" in each forward file.  The lists are in the same order, so each
 * search starts where the last one ended.
 */
static void
pair_down_files(const Array *forward, const Array *downs)
{
	int position = 0;

	for (int i = 0; i < downs->count; i++)
	{
		for (int tries = 0; tries < forward->count; tries++)
		{
			MigrationFile *up = forward->items[position];

			position = (position + 1) % forward->count;
			if (undoes(downs->items[i], up))
			{
				up->down = downs->items[i];
				break;
			}
		}
	}
}

/* Set each file's era.  Every baseline but a first file starts a new one. */
static void
number_eras(const Array *files)
{
	for (int i = 1, era = 0; i < files->count; i++)
	{
		MigrationFile *file = files->items[i];

		era += file->layout.role == PATH_BASELINE;
		file->era = era;
	}
}

/* Find a folder's runner, unless it is given, and sort the files as it does. */
static void
sort_for_runner(History *history, const Runner *runner)
{
	array_sort(&history->files, compare_files);
	history->why = "the option \"runner\" says so";
	history->runner = runner ? runner : detect_runner(history, &history->why);
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		history_adopt(history, file);

		/*
		 * An Atlas checkpoint restates the files before it, as a baseline does.
		 */
		if (history->runner == runner_named("Atlas") &&
			text_match(file_head(file), "^(--[^\n]*\n)*-- ?atlas:checkpoint") !=
				NULL)
			file->layout.role = PATH_BASELINE;
	}
	array_sort(&history->files, compare_files);
}

/*
 * Add a history's other files, sort them, drop duplicates, and attach each down
 * file to the file that it undoes.
 */
static void
complete_history(History *history, const Search *search)
{
	Array forward = {0};
	Array downs = {0};

	if (history->folder)
	{
		add_neighbours(history, search->takes_all);
		sort_for_runner(history, search->runner);
	}
	for (int i = 0; i < history->files.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (!is_repeat(history, i))
			array_append(is_down(file) ? &downs : &forward, file);
	}
	pair_down_files(&forward, &downs);
	history->files = forward;

	/* With --run, the tool decides which files run, and in what order. */
	if (search->takes_all)
		return;
	journal_apply(history);
	number_eras(&history->files);
}

/*
 * Are all the files programs?  With no SQL beside it, a file such as 404.js is
 * probably not a migration.
 */
static bool
is_only_code(const History *history)
{
	for (int i = 0; i < history->files.count; i++)
		if (!((MigrationFile *) history->files.items[i])->layout.is_code)
			return false;
	return history->files.count > 0;
}

Array
find_histories(const Array *paths, const Search *search)
{
	Array histories = {0};
	Array kept = {0};

	for (int i = 0; i < paths->count; i++)
		ask_for_path(&histories, paths->items[i], search);
	for (int i = 0; i < histories.count; i++)
	{
		History *history = histories.items[i];

		if (history->plan != NULL)
			sqitch_complete(history);
		else
			complete_history(history, search);
		if (search->takes_all || !is_only_code(history))
			array_append(&kept, history);
	}
	return kept;
}
