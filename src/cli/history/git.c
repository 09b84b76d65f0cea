/*
 * git.c
 *		Asking git which migrations a revision had.
 *
 * We compare the revision with the files on disk, so it makes no difference
 * what has been staged or committed since.  We do not use git's rename
 * detection, because a runner identifies a migration by its version, not by its
 * content.
 *
 * The revision may be ahead of this branch, as the tip of main is.  A
 * difference is then this branch's doing only if the file also differs from the
 * merge base.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/program.h"
#include "cli/history/git.h"
#include "cli/history/identity.h"

#define MAX_ARGUMENTS 20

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

	/* Set by read_own_changes() */
	const char *base; /* the merge base with HEAD; empty if git finds none */
	Array own;		  /* the paths that differ from it, sorted */
};

/* Run git in a folder.  "arguments" ends with NULL. */
static ProgramOutput
try_git(const char *folder, const char *const *arguments)
{
	const char *argv[MAX_ARGUMENTS] = {"git", "-C", folder,
									   "--no-optional-locks"};
	int count = 4;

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

bool
git_succeeds(const char *folder, const char *const *arguments)
{
	return try_git(folder, arguments).succeeded;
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

/* Run a git command that lists paths with -z, and return them sorted. */
static Array
git_paths(const char *folder, const char *const *arguments)
{
	StringInfoData list = git(folder, arguments);
	Array paths = {0};

	for (char *path = list.data; path < list.data + list.len;
		 path += strlen(path) + 1)
		array_append(&paths, path);
	array_sort(&paths, pg_qsort_strcmp);
	return paths;
}

/* Find the merge base, and what differs from it.  Without one, HEAD must do. */
static void
read_own_changes(Revision *revision)
{
	const char *merge_base[] = {"merge-base", revision->commit, "HEAD", NULL};
	const char *diff[] = {"diff", "--name-only", "-z", "--no-renames",
						  "HEAD", "--",			 NULL};

	revision->base = chomp(try_git(revision->top, merge_base).text);
	if (*revision->base != '\0')
		diff[4] = revision->base;
	revision->own = git_paths(revision->top, diff);
}

/* Has this branch changed or deleted a file, and not only the revision? */
static bool
is_own_change(Revision *revision, const char *path)
{
	if (revision->base == NULL)
		read_own_changes(revision);
	if (array_search(&revision->own, path, pg_qsort_strcmp) != NULL)
		return true;
	if (*revision->base == '\0')
		warn(
			"git finds no commit that \"%s\" and HEAD share, so a deleted migration may go unreported\n"
			"In a shallow clone, fetch more of the history.",
			revision->name);
	return false;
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
		const char *list[] = {"ls-tree",	 "-r",			"-z",
							  "--name-only", "--full-name", revision->commit,
							  NULL};

		revision->paths = git_paths(folder, list);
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
 * Are two paths the same migration to a runner, though its folder has moved or
 * its title has changed?
 */
static bool
is_same_migration(const Runner *runner, const MigrationPath *old,
				  const MigrationPath *newer)
{
	if (old->role != newer->role ||
		(old->role == PATH_OTHER && runner != runner_named("Liquibase")))
		return false;
	if (strcmp(old->path + old->history_length,
			   newer->path + newer->history_length) == 0)
		return true;
	return old->version != NULL &&
		   old->history_length == newer->history_length &&
		   strncmp(old->path, newer->path, old->history_length) == 0 &&
		   paths_equal(identity_of(runner, old), identity_of(runner, newer));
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

bool
revision_has_deleted(Revision *revision, const char *path)
{
	return access(path, F_OK) != 0 &&
		   is_own_change(revision, path_from_top(revision, path));
}

/* Is the file on disk the same as the revision's blob? */
static bool
has_blob(const Revision *revision, const ChangedFile *change, const char *path)
{
	const char *arguments[] = {"hash-object", "--", path, NULL};

	return access(path_join(revision->top, path), F_OK) == 0 &&
		   strcmp(chomp(git(revision->top, arguments)), change->blob) == 0;
}

/*
 * Has either side renamed a file to or from this path?  If not, the two sides
 * have each added a file, and only happen to share its version.
 */
static bool
is_renamed(Revision *revision, const ChangedFile *change, const char *path)
{
	if (has_blob(revision, change, path) ||
		is_own_change(revision, change->layout.path))
		return true;
	return git_succeeds(revision->top,
						(const char *[]){
							"cat-file", "-e",
							psprintf("%s:%s", revision->base, path), NULL}) &&
		   *revision->base != '\0';
}

/* Is the file on disk as it was deployed, or has this branch edited it? */
static Standing
compare_contents(Revision *revision, const ChangedFile *change,
				 const char *path)
{
	if (has_blob(revision, change, path))
		return STANDING_DEPLOYED;
	if (revision->base == NULL)
		read_own_changes(revision);
	return *revision->base == '\0' ||
				   is_own_change(revision, change->layout.path)
			   ? STANDING_EDITED
			   : STANDING_DEPLOYED;
}

/* Is an editor's buffer the same as the revision's file, or edited? */
static Standing
compare_buffer(const Revision *revision, const char *old_path, const char *text)
{
	const char *old = text_at(revision, old_path);

	return old && strcmp(old, text) == 0 ? STANDING_DEPLOYED : STANDING_EDITED;
}

/* A renamed file keeps its standing, if its runner still knows it. */
Standing
revision_standing(Revision *revision, MigrationFile *file)
{
	const char *path = path_from_top(revision, file->path);
	MigrationPath layout = runner_classify(path);
	bool existed = array_search(&revision->paths, path, pg_qsort_strcmp);

	for (int i = 0; i < revision->changes.count; i++)
	{
		ChangedFile *change = revision->changes.items[i];

		if (existed ? strcmp(change->layout.path, path) == 0
					: change->gone &&
						  is_same_migration(file->layout.runner,
											&change->layout, &layout) &&
						  is_renamed(revision, change, path))
		{
			if (!existed &&
				!paths_equal(path_name(path), path_name(change->layout.path)) &&
				is_own_change(revision, change->layout.path))
				file->old_name = valid_utf8(change->layout.path);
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

/*
 * Return the file of a path from the top, if it was a migration of the folder.
 */
static MigrationFile *
former_migration(const Revision *revision, const char *path)
{
	size_t length = strlen(revision->prefix);
	const char *absolute =
		path_join(revision->folder, path + Min(length, strlen(path)));
	MigrationFile *file;

	if (strncmp(path, revision->prefix, length) != 0)
		return NULL;
	file = migration_file(absolute, path_shown(absolute));
	return file->layout.role == PATH_UP &&
				   strcmp(history_folder(file), revision->folder) == 0
			   ? file
			   : NULL;
}

/* One that this branch never had is deployed, and not deleted. */
Array
revision_absent(Revision *revision)
{
	Array absent = {0};

	for (int i = 0; i < revision->changes.count; i++)
	{
		const ChangedFile *change = revision->changes.items[i];
		const char *path = change->layout.path;
		MigrationFile *file =
			change->gone ? former_migration(revision, path) : NULL;
		const char *text = file ? text_at(revision, path) : NULL;

		if (text == NULL)
			continue;
		file->text = valid_utf8(text);
		file->standing = is_own_change(revision, path) ? STANDING_DELETED
													   : STANDING_DEPLOYED;
		array_append(&absent, file);
	}
	return absent;
}
