/*
 * unseen.c
 *		Migrations that the tool was not seen to run.
 *
 * Production may run them all the same, so they must not pass for clean.  Each
 * gets the finding not-analysed, unless we can read it as SQL.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/history.h"
#include "cli/tool/unseen.h"

/* Return a file's folder and extension, which a tool's migrations share. */
static char *
kind_of(const MigrationFile *file)
{
	const char *dot = strrchr(path_name(file->path), '.');

	return psprintf("%s/%s",
					is_sql_name(file->path) ? history_folder(file) : "",
					dot ? dot : "");
}

/* A program's name needs a number, or it is likely to be a helper. */
static bool
resembles_migrations(const MigrationFile *file, const Array *kinds)
{
	const char *name = path_name(file->path);

	return array_has_string(kinds, kind_of(file)) &&
		   (is_sql_name(name) || strpbrk(name, "0123456789") != NULL) &&
		   !text_mentions(name, "undo") && strstr(name, ".d.") == NULL;
}

/*
 * In a new database Django runs a squashed migration, and only notes those that
 * it replaces.  A database that has had some of them runs the rest instead.
 */
static bool
is_squashed(const MigrationFile *file, const Array *squashes)
{
	for (int i = 0; i < squashes->count; i++)
	{
		const MigrationFile *squash = squashes->items[i];

		if (squash != file &&
			paths_equal(path_folder(squash->path), path_folder(file->path)) &&
			text_mentions(squash->text, file->change))
			return true;
	}
	return false;
}

void
unseen_account_for(Array *ran, const Array *candidates, bool has_snapshot)
{
	Array kinds = {0};
	Array squashes = {0};
	Array names = {0};

	for (int i = 0; i < candidates->count; i++)
	{
		const MigrationFile *file = candidates->items[i];

		if (file->change != NULL)
			array_add_string(&kinds, kind_of(file));
		if (file->change != NULL && strstr(file->text, " replaces = ") != NULL)
			array_append(&squashes, file);
	}

	for (int i = 0; i < candidates->count; i++)
	{
		MigrationFile *file = candidates->items[i];

		if (file->change == NULL && file->asked_for &&
			resembles_migrations(file, &kinds))
		{
			file->recorded = json_make(JSON_NULL, "null");
			file->is_applied = has_snapshot;
			if (!has_snapshot)
				array_append(&names, file->name);
			array_append(ran, file);
		}
		else if (file->change == NULL || file->has_work)
			continue;
		else if (is_sql_name(file->path))
			file->recorded =
				NULL; /* it may have failed, and been noted anyway */
		else if (is_squashed(file, &squashes))
			file->recorded = json_make(JSON_NULL, "null");
	}

	if (names.count > 0)
		warn(
			"\"%s\"%s not checked, because the command of --run did not note %s as applied",
			(char *) names.items[0],
			names.count == 1 ? " is"
							 : psprintf(" and %d more are", names.count - 1),
			names.count == 1 ? "it" : "them");
}
