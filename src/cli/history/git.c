/*
 * git.c
 *		Asking git which migrations a revision had.
 *
 * We compare the revision with the files on disk, so it makes no difference
 * what has been staged or committed since.  We do not use git's rename
 * detection, because a runner identifies a migration by its version, not by its
 * content.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/program.h"
#include "cli/history/git.h"

#define MAX_ARGUMENTS 16

/* A file of the revision that has since been changed or deleted */
typedef struct ChangedFile
{
	MigrationPath layout; /* its path is relative to the top */
	const char *blob;
	bool gone; /* deleted, and not matched with a renamed file? */
} ChangedFile;

struct Revision
{
	const char *name;
	const char *commit; /* NULL in an empty repository */
	const char *folder;
	const char *top;	/* the root of the work tree */
	const char *prefix; /* from there to the folder; empty or ends with "/" */
	Array paths;		/* the revision's files in the folder, sorted */
	Array changes;		/* ChangedFiles, from the whole repository */
};

/* Run git in a folder.  "arguments" ends with NULL. */
static ProgramOutput
try_git(const char *folder, const char *const *arguments)
{
	const char *argv[MAX_ARGUMENTS] = {
		"git", "-C", folder, "--literal-pathspecs", "--no-optional-locks"};
	int count = 5;

	/*
	 * A git hook sets these relative to the top folder, and we run elsewhere.
	 */
	unsetenv("GIT_DIR");
	unsetenv("GIT_INDEX_FILE");
	unsetenv("GIT_WORK_TREE");

	while (*arguments)
		argv[count++] = *arguments++;
	return program_output(argv);
}

/* Like try_git(), but return the output, and exit if git fails. */
static StringInfoData
git(const char *folder, const char *const *arguments)
{
	ProgramOutput output = try_git(folder, arguments);

	if (!output.succeeded)
		fail("--since could not use git in \"%s\"\n%s", path_shown(folder),
			 output.errors.data);
	return output.text;
}

/* Return a line of output without its final newline. */
static char *
chomp(StringInfoData line)
{
	if (line.len > 0)
		line.data[line.len - 1] = '\0';
	return line.data;
}

/* Return the revision's commit id, or NULL for HEAD in an empty repository. */
static const char *
resolve(const Revision *revision)
{
	const char *arguments[] = {"rev-parse", "--verify", "--quiet",
							   psprintf("%s^{commit}", revision->name), NULL};
	ProgramOutput output = {.succeeded = false};

	if (revision->name[0] != '-')
		output = try_git(revision->top, arguments);
	if (!output.succeeded && strcmp(revision->name, "HEAD") == 0)
		return NULL;
	if (!output.succeeded)
		fail("git revision \"%s\" does not exist in \"%s\"\n"
			 "In a shallow clone, fetch it first.",
			 revision->name, revision->top);
	return chomp(output.text);
}

/* List the commit's files in and below the folder, in revision->paths. */
static void
read_paths(Revision *revision, const char *commit)
{
	const char *arguments[] = {"ls-tree",	  "-r",	  "-z", "--name-only",
							   "--full-name", commit, NULL};
	StringInfoData list = git(revision->folder, arguments);

	for (char *path = list.data; path < list.data + list.len;
		 path += strlen(path) + 1)
		array_append(&revision->paths, path);
	array_sort(&revision->paths, pg_qsort_strcmp);
}

/*
 * Read git diff --raw.  Each entry is ":MODE MODE BLOB BLOB STATUS" and a path.
 */
static void
read_changes(Revision *revision, const char *commit)
{
	const char *arguments[] = {"diff",		  "--raw",		  "-z",
							   "--no-abbrev", "--no-renames", "--diff-filter=a",
							   commit,		  "--",			  NULL};
	StringInfoData list = git(revision->top, arguments);

	for (char *entry = list.data; entry < list.data + list.len;)
	{
		char *path = entry + strlen(entry) + 1;
		char *blob = entry + strlen(":100644 100644 ");
		ChangedFile *change = pg_malloc(sizeof(ChangedFile));
		struct stat status;

		change->layout = runner_classify(path);
		change->blob = pnstrdup(blob, strcspn(blob, " "));
		change->gone = lstat(path_join(revision->top, path), &status) != 0;
		array_append(&revision->changes, change);
		entry = path + strlen(path) + 1;
	}
}

/* Ask git what a revision had in a folder, and what has changed since. */
static Revision *
revision_open(const char *name, const char *folder)
{
	Revision *revision = pg_malloc0(sizeof(Revision));
	const char *top[] = {"rev-parse", "--show-toplevel", NULL};
	const char *prefix[] = {"rev-parse", "--show-prefix", NULL};
	revision->name = name;
	revision->folder = folder;
	revision->top = chomp(git(folder, top));
	revision->prefix = chomp(git(folder, prefix));
	revision->commit = resolve(revision);
	if (revision->commit != NULL)
	{
		read_paths(revision, revision->commit);
		read_changes(revision, revision->commit);
	}
	return revision;
}

Revision *
revision_of(Revisions *revisions, const char *folder)
{
	Array *opened = &revisions->opened;

	/* The folder of an editor's buffer may not exist yet. */
	while (access(folder, F_OK) != 0)
		folder = path_folder(folder);
	for (int i = 0; i < opened->count; i++)
	{
		if (strcmp(((Revision *) opened->items[i])->folder, folder) == 0)
			return opened->items[i];
	}
	array_append(opened, revision_open(revisions->name, folder));
	return opened->items[opened->count - 1];
}

/*
 * Are two paths the same migration, whose folder moved or whose title changed?
 */
static bool
is_same_migration(const MigrationPath *old, const MigrationPath *newer)
{
	if (old->role != newer->role || old->role == PATH_OTHER)
		return false;
	if (strcmp(old->path + old->history_length,
			   newer->path + newer->history_length) == 0)
		return true;
	return old->version != NULL &&
		   old->history_length == newer->history_length &&
		   strncmp(old->path, newer->path, old->history_length) == 0 &&
		   runner_compare_versions(old, newer) == 0;
}

/* Return a file's text as a checkout would have it, or NULL if it is absent. */
static char *
text_at(const Revision *revision, const char *path)
{
	const char *arguments[] = {"cat-file", "--filters",
							   psprintf("%s:%s", revision->commit, path), NULL};
	ProgramOutput output = try_git(revision->top, arguments);

	return output.succeeded ? without_mark(output.text.data) : NULL;
}

/* Turn an absolute path in the folder, or beside it, into one from the top. */
static char *
path_from_top(const Revision *revision, const char *path)
{
	const char *below = path_below(revision->folder, path);
	if (below != path)
		return psprintf("%s%s", revision->prefix, below);
	return path_join(
			   path_folder(psprintf("/%.*s", (int) strlen(revision->prefix) - 1,
									revision->prefix)),
			   path_name(path)) +
		   1;
}

char *
revision_text(const Revision *revision, const char *path)
{
	return revision->commit ? text_at(revision, path_from_top(revision, path))
							: NULL;
}

/* Is the file on disk the same as the revision's blob, or edited? */
static Standing
compare_contents(const Revision *revision, const ChangedFile *change,
				 const char *path)
{
	const char *arguments[] = {"hash-object", "--", path, NULL};

	if (strcmp(chomp(git(revision->top, arguments)), change->blob) == 0)
		return STANDING_DEPLOYED;
	return STANDING_EDITED;
}

/* Is an editor's buffer the same as the revision's file, or edited? */
static Standing
compare_buffer(const Revision *revision, const char *old_path, const char *text)
{
	const char *old = text_at(revision, old_path);

	return old && strcmp(old, text) == 0 ? STANDING_DEPLOYED : STANDING_EDITED;
}

/* Is a file new, deployed or edited?  A renamed file keeps its standing. */
Standing
revision_standing(Revision *revision, const MigrationFile *file)
{
	const char *path = path_from_top(revision, file->path);
	MigrationPath layout = runner_classify(path);
	bool existed = array_search(&revision->paths, path, pg_qsort_strcmp);

	for (int i = 0; i < revision->changes.count; i++)
	{
		ChangedFile *change = revision->changes.items[i];

		if (existed
				? strcmp(change->layout.path, path) == 0
				: change->gone && is_same_migration(&change->layout, &layout))
		{
			change->gone = false;
			return file->is_buffer
					   ? compare_buffer(revision, change->layout.path,
										file->text)
					   : compare_contents(revision, change, path);
		}
	}
	if (!existed)
		return STANDING_NEW;
	return file->is_buffer ? compare_buffer(revision, path, file->text)
						   : STANDING_DEPLOYED;
}

/* Is a path from the top that of an up migration of the revision's folder? */
static bool
was_in_history(const Revision *revision, const char *path)
{
	size_t length = strlen(revision->prefix);
	const MigrationFile *file;

	if (strncmp(path, revision->prefix, length) != 0)
		return false;
	file = migration_file(path_join(revision->folder, path + length), path);
	return file->layout.role == PATH_UP &&
		   strcmp(history_folder(file), revision->folder) == 0;
}

void
revision_warn_of_missing(const Revision *revision)
{
	for (int i = 0; i < revision->changes.count; i++)
	{
		const ChangedFile *change = revision->changes.items[i];
		const MigrationPath *old = &change->layout;

		if (change->gone && was_in_history(revision, old->path))
			warn("\"%s\" is in revision \"%s\" but not on disk, so what it did "
				 "is unknown",
				 old->path, revision->name);
	}
}
