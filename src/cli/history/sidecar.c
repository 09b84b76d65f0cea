/*
 * sidecar.c
 *		Reading a sidecar: a file beside a migration that holds its settings.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/sidecar.h"

#define PADDING " \t\"'"

/* If the line is "key = value" for this key, return the value; else NULL. */
static char *
value_in(char *line, const char *key)
{
	line += strspn(line, PADDING);
	if (strncmp(line, key, strlen(key)) != 0)
		return NULL;
	line += strlen(key);
	line += strspn(line, PADDING);
	if (*line != '=')
		return NULL;
	line += 1 + strspn(line + 1, PADDING);
	line[strcspn(line, PADDING "#\r")] = '\0';
	return line;
}

/* Return a sidecar's boolean key as "on" or "off", or NULL if it is absent. */
static const char *
read_switch(const char *path, const char *key)
{
	const char *name = path_shown(path);
	char *rest = read_text(path, name);

	for (int number = 1; rest != NULL; number++)
	{
		const char *value = value_in(strsep(&rest, "\n"), key);

		if (value == NULL)
			continue;
		if (pg_strcasecmp(value, "true") == 0)
			return "on";
		if (pg_strcasecmp(value, "false") == 0)
			return "off";
		fail("%s:%d: %s must be true or false, not \"%s\"", name, number, key,
			 value);
	}
	return NULL;
}

const char *
sidecar_transaction(const MigrationFile *file)
{
	const Sidecar *sidecar = &file->layout.runner->sidecar;
	const char *path;

	if (sidecar->transaction_key == NULL)
		return NULL;
	if (sidecar->suffix)
		path = psprintf("%s%s", file->path, sidecar->suffix);
	else
		path = path_join(path_folder(file->path), sidecar->sibling);
	if (access(path, F_OK) != 0)
		return NULL;
	return read_switch(path, sidecar->transaction_key);
}
