/*
 * journal.c
 *		The journal in which Drizzle before 1.0 lists its migrations.
 *
 * Drizzle runs the entries in their order, whatever the files' names.  It notes
 * each entry's "when", and later runs only those with a higher one.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/journal.h"

const char *
journal_of(const History *history)
{
	const char *path;

	if (history->runner != runner_named("Drizzle") || history->folder == NULL)
		return NULL;
	path = path_join(history->folder, history->runner->sign);
	return access(path, F_OK) == 0 ? path : NULL;
}

/* Return the text of an object's member, or NULL. */
static const char *
text_of(const Json *object, const char *key)
{
	const Json *member =
		object->kind == JSON_OBJECT ? json_get(object, key) : NULL;

	return member ? member->text : NULL;
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(path_name((*(MigrationFile *const *) a)->path),
				  path_name((*(MigrationFile *const *) b)->path));
}

/*
 * Date the files, and append them to "listed" in the journal's order.  If that
 * is NULL, the journal is the deployed one.  Returns the name of a file that is
 * listed and is not there, or NULL.
 */
static const char *
read_entries(const History *history, char *text, Array *listed)
{
	const Json *journal = json_parse(text, path_shown(journal_of(history)));
	const Json *entries =
		journal->kind == JSON_OBJECT ? json_get(journal, "entries") : NULL;
	const char *missing = NULL;
	Array by_name = {0};

	for (int i = 0; i < history->files.count; i++)
		array_append(&by_name, history->files.items[i]);
	array_sort(&by_name, compare_names);

	for (int i = 0; entries != NULL && i < entries->children.count; i++)
	{
		const char *tag = text_of(entries->children.items[i], "tag");
		const char *when = text_of(entries->children.items[i], "when");
		MigrationFile key = {psprintf("%s.sql", tag ? tag : "")};
		MigrationFile *file = array_search(&by_name, &key, compare_names);

		if (file == NULL)
			missing = key.path;
		else if (listed == NULL)
			file->deployed_when = when;
		else if (file->when == NULL)
		{
			file->when = when ? when : "0";
			array_append(listed, file);
		}
	}
	return missing;
}

void
journal_date(const History *history, char *text)
{
	read_entries(history, text, NULL);
}

void
journal_apply(History *history)
{
	const char *path = journal_of(history);
	Array ordered = {0};

	if (path == NULL)
		return;
	history->missing =
		read_entries(history, read_text(path, path_shown(path)), &ordered);
	for (int i = 0; i < history->files.count; i++)
		if (((MigrationFile *) history->files.items[i])->when == NULL)
			array_append(&ordered, history->files.items[i]);
	history->files = ordered;
}
