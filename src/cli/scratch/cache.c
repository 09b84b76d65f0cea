/*
 * cache.c
 *		The directory that scratch clusters are kept in.
 *
 * A cluster's configuration can make its server run any code, so we must be
 * sure that no other user could have put a cluster there.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/scratch/cache.h"

static bool has_set_umask;
mode_t callers_umask;

mode_t
cache_directory_mode(void)
{
	return geteuid() == 0 ? S_IRWXU | S_IXGRP | S_IXOTH : S_IRWXU;
}

/* Return an environment variable if it is an absolute path, or else NULL. */
static const char *
path_from(const char *variable)
{
	const char *value = getenv(variable);

	return value && value[0] == '/' ? value : NULL;
}

/*
 * Return the default cache directory.  Root's cache is outside its home,
 * because the server then runs as another user, who cannot enter root's home.
 * Returns NULL if we have no home.
 */
static const char *
usual_place(void)
{
	if (geteuid() == 0)
		return "/var/cache/idemkey";
	if (path_from("XDG_CACHE_HOME"))
		return path_join(path_from("XDG_CACHE_HOME"), "idemkey");
	if (path_from("HOME"))
		return path_join(path_from("HOME"), ".cache/idemkey");
	return NULL;
}

/* The fallback for accounts with no home, as in many containers */
static const char *
temporary_place(void)
{
	return psprintf("%s/idemkey-%u",
					path_from("TMPDIR") ? path_from("TMPDIR") : "/tmp",
					(unsigned) geteuid());
}

/*
 * Like pg_mkdir_p(), but allow another run to create a parent at the same time.
 */
static int
create_directories(const char *path)
{
	if (access(path, F_OK) == 0)
		return 0;
	if (create_directories(path_folder(path)) != 0 && errno != EEXIST)
		return -1;
	return mkdir(path, cache_directory_mode());
}

/*
 * Create a directory that only we can write.  Returns what is wrong, or NULL.
 */
static const char *
create_private(const char *path)
{
	struct stat link;
	struct stat status;

	if (create_directories(path) != 0 && errno != EEXIST)
		return psprintf("%m");
	if (lstat(path, &link) != 0 || stat(path, &status) != 0)
		return psprintf("%m");
	if (link.st_uid != geteuid() || status.st_uid != geteuid())
		return "it belongs to another user";
	if (!S_ISDIR(status.st_mode))
		return "it is not a directory";
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return "other users can write to it";
	return access(path, W_OK) == 0 ? NULL : psprintf("%m");
}

/* Like create_private(), but no other user may be able to replace a parent. */
static const char *
create_irreplaceable(const char *path)
{
	const char *problem = create_private(path);

	while (problem == NULL && strcmp(path, "/") != 0)
	{
		struct stat status;

		path = path_folder(path);
		if (stat(path, &status) != 0 ||
			(status.st_uid != 0 && status.st_uid != geteuid()) ||
			(status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
			problem = psprintf("another user can change \"%s\"", path);
	}
	return problem;
}

const char *
cache_directory(void)
{
	const char *path = getenv("IDEMKEY_CACHE_DIR");
	const char *problem;
	mode_t mask;

	/* Make sure that the umask leaves the permissions that we ask for. */
	mask = umask(S_IWGRP | S_IWOTH);
	if (!has_set_umask)
		callers_umask = mask;
	has_set_umask = true;

	/* If the user chose the directory, we trust its parents. */
	if (path && path[0] != '\0')
		problem = create_private(path = path_absolute(path));
	else if ((path = usual_place()) && create_irreplaceable(path) == NULL)
		problem = NULL;
	else
		problem = create_irreplaceable(path = temporary_place());

	if (problem)
		fail("could not use \"%s\" as the cache: %s\n"
			 "Set IDEMKEY_CACHE_DIR to a directory of your own.",
			 path, problem);
	return path;
}
