/*
 * installation.c
 *		The PostgreSQL installation that a scratch server is run from.
 *
 * We identify a build by a string with one line for each file that a cluster
 * depends on: its size, its ctime and its path.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/program.h"
#include "cli/scratch/installation.h"

static const char *program;

/* Save argv[0], so that we can later find the pg_config beside this program. */
void
installation_remember_program(const char *argv0)
{
	program = argv0;
}

/*
 * Return the pg_config beside this program, or else the one it was built with.
 */
static const char *
own_pg_config(void)
{
	char path[MAXPGPATH];

	if (find_my_exec(program, path) == 0)
	{
		const char *beside = path_join(path_folder(path), "pg_config");

		if (access(beside, X_OK) == 0)
			return beside;
	}
	return IDEMKEY_BINDIR "/pg_config";
}

/* Return a file's line of a build string, or NULL if there is no such file. */
static char *
describe(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return NULL;
	return psprintf("%lld:%lld %s", (long long) status.st_size,
					(long long) status.st_ctime, path);
}

/* Like describe(), for the postgres program.  Fails if that is missing. */
static char *
describe_server(const char *bindir)
{
	char *line = describe(path_join(bindir, "postgres"));

	if (line == NULL)
		fail("there is no PostgreSQL server in \"%s\"\n"
			 "Install one, name another with --pg-config, or use --db.",
			 bindir);
	return line;
}

/* Like describe(), for a file of the extension.  Fails if that is missing. */
static char *
describe_extension(const char *folder, const char *name)
{
	const char *path = path_join(folder, name);
	char *line = describe(path);

	if (line == NULL)
		fail("the extension is not installed: could not find \"%s\"\n"
			 "Run \"make install\", name another installation with "
			 "--pg-config, or use --db.",
			 path);
	return line;
}

Installation
installation_find(const char *pg_config)
{
	const char *argv[] = {pg_config ? pg_config : own_pg_config(), "--bindir",
						  "--pkglibdir", "--sharedir", NULL};
	ProgramOutput output = program_output(argv);
	const char *bindir = strtok(output.text.data, "\n");
	const char *pkglibdir = strtok(NULL, "\n");
	const char *sharedir = strtok(NULL, "\n");
	const char *server;
	const char *library;
	const char *control;

	if (!output.succeeded || sharedir == NULL)
		fail("\"%s\" did not answer as pg_config does\n%s", argv[0],
			 output.errors.data);
	server = describe_server(bindir);
	library = describe_extension(pkglibdir, IDEMKEY_LIBRARY);
	control = describe_extension(sharedir, "extension/idemkey.control");
	return (Installation){bindir,
						  psprintf("%s\n%s\n%s\n", server, library, control)};
}

bool
build_is_installed(const char *build)
{
	char *lines = pg_strdup(build);
	bool installed = build[0] != '\0';

	for (char *line = strtok(lines, "\n"); line; line = strtok(NULL, "\n"))
	{
		const char *space = strchr(line, ' ');
		const char *now = space ? describe(space + 1) : NULL;

		installed &= now != NULL && strcmp(now, line) == 0;
	}
	pg_free(lines);
	return installed;
}
