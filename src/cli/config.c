/*
 * config.c
 *		Finding and reading .idemkey.json.
 */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/config.h"

#define CONFIG_NAME ".idemkey.json"

/*
 * Return the folder in which the search for a configuration starts.  For
 * standard input or a pipe, that is the working directory.
 */
static const char *
starting_folder(const char *argument, const char *stdin_path)
{
	struct stat status;

	if (strcmp(argument, "-") == 0 && stdin_path != NULL)
		return path_folder(path_absolute(stdin_path));
	if (strcmp(argument, "-") == 0 || strncmp(argument, "/dev/fd/", 8) == 0 ||
		strcmp(argument, "/dev/stdin") == 0)
		return path_absolute(".");
	if (stat(argument, &status) != 0)
		fail("could not open \"%s\": %m", argument);
	if (S_ISDIR(status.st_mode))
		return path_absolute(argument);
	return path_folder(path_absolute(argument));
}

/*
 * Did another user put the file in a world-writable folder, such as /tmp?  We
 * must ignore such a file, since a configuration can name a program to run.
 */
static bool
is_strangers(const struct stat *file, const char *folder)
{
	struct stat status;

	return file->st_uid != geteuid() && stat(folder, &status) == 0 &&
		   (status.st_mode & S_IWOTH) && file->st_uid != status.st_uid;
}

const char *
config_find(const char *argument, const char *stdin_path)
{
	for (const char *folder = starting_folder(argument, stdin_path);;
		 folder = path_folder(folder))
	{
		const char *path = path_join(folder, CONFIG_NAME);
		struct stat status;

		if (lstat(path, &status) == 0)
		{
			if (!is_strangers(&status, folder))
				return path;
			warn("ignoring \"%s\", which another user put in a shared folder",
				 path);
		}
		if (strcmp(folder, "/") == 0)
			return NULL;
	}
}

/* Rename an option from "key" to "flag".  Fails if both spellings are used. */
static void
respell(Json *config, const char *key, const char *flag)
{
	Json *option = json_get(config, key);

	if (option == NULL || strcmp(key, flag) == 0)
		return;
	if (json_get(config, flag))
		fail("%s:%d: \"%s\" and \"%s\" are the same option", option->file,
			 option->line, key, flag);
	option->key = flag;
}

Json *
config_read(const char *path)
{
	const char *name = path_shown(path);
	Json *config = json_parse(read_text(path, name), name);

	if (config->kind != JSON_OBJECT)
		fail("%s:%d: the configuration must be a JSON object", name,
			 config->line);
#define OPTION(key, flag, commands, own) respell(config, key, flag);
#include "lint/engine/options.def"
#undef OPTION
	respell(config, "vars", "var");
	return config;
}
