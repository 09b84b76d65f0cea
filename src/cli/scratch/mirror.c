/*
 * mirror.c
 *		Making one directory equal to another, by copying only what differs.
 *
 * A cluster has a thousand files, and a migration changes few of them.  When we
 * copy a file, we label both copies with a modification time in the distant
 * past, which encodes the generation.  Any write replaces that with the current
 * time, however coarse the file system's clock.  So two files with the same
 * name and the same label are equal.
 */
#include "postgres_fe.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/scratch/mirror.h"

/*
 * Labels are times from 1981 to 2001, two seconds apart for coarse file
 * systems.
 */
#define FIRST_LABEL ((time_t) 350000000)
#define LAST_LABEL ((time_t) 1000000000)
#define LABEL_STEP 2

/* Exit with "could not copy <path>" unless "done". */
static void
require(bool done, const char *path)
{
	if (done)
		return;
	fprintf(stderr, "could not copy \"%s\": %m\n", path);
	_exit(EXIT_FAILURE);
}

static void
copy_contents(const char *source, const char *target)
{
	static char buffer[128 * 1024];
	int in = open(source, O_RDONLY);
	int out = open(target, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
	off_t size = 0;
	ssize_t length;

	require(in >= 0 && out >= 0, source);
	for (; (length = read(in, buffer, sizeof(buffer))) > 0; size += length)
	{
		errno = ENOSPC; /* a short write does not set errno */
		require(write(out, buffer, length) == length, source);
	}
	require(length == 0 && ftruncate(out, size) == 0 && close(in) == 0 &&
				close(out) == 0,
			source);
}

/* Set a file's modification time to a label. */
static void
set_label(const char *path, time_t label)
{
	struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = label}};

	require(utimensat(AT_FDCWD, path, times, 0) == 0, path);
}

/*
 * Copy and label a file, unless the target already has the source's label.
 * "modified" is the source's modification time.
 */
static void
mirror_file(const char *source, time_t modified, const char *target,
			int generation)
{
	bool labelled = generation > 0 && modified < LAST_LABEL;
	time_t label =
		labelled ? modified : FIRST_LABEL + (time_t) generation * LABEL_STEP;
	struct stat existing;

	if (labelled && lstat(target, &existing) == 0 && existing.st_mtime == label)
		return;
	copy_contents(source, target);
	set_label(target, label);
	if (!labelled && generation > 0)
		set_label(source, label);
}

/*
 * Copy a file or a directory, and skip a socket.  A symbolic link is a
 * tablespace, which we cannot copy.
 */
static void
mirror_entry(const char *source, const char *target, int generation)
{
	struct stat status;

	require(lstat(source, &status) == 0, source);
	errno = ENOTSUP;
	require(!S_ISLNK(status.st_mode), source);
	if (S_ISDIR(status.st_mode))
		mirror_directory(source, target, generation);
	else if (S_ISREG(status.st_mode))
		mirror_file(source, status.st_mtime, target, generation);
}

/* Remove an entry of the target if the source has none of that name. */
static void
remove_if_extra(const char *copy, const char *original, int generation)
{
	if (access(original, F_OK) != 0)
		require(unlink(copy) == 0 || rmtree(copy, true), copy);
}

/* Call visit() with each entry's path, and the same name's path in "other". */
static void
for_each_entry(const char *folder, const char *other, int generation,
			   void (*visit)(const char *, const char *, int))
{
	DIR *directory = opendir(folder);
	struct dirent *entry;

	require(directory != NULL, folder);
	while (errno = 0, (entry = readdir(directory)) != NULL)
	{
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			visit(path_join(folder, entry->d_name),
				  path_join(other, entry->d_name), generation);
	}
	require(errno == 0 && closedir(directory) == 0, folder);
}

void
mirror_directory(const char *source, const char *target, int generation)
{
	require(mkdir(target, S_IRWXU) == 0 || errno == EEXIST, source);
	for_each_entry(target, source, generation, remove_if_extra);
	for_each_entry(source, target, generation, mirror_entry);
}
