/*
 * path_pattern.c
 *		Matching a path or a glob against the end of a file's name.
 *
 * Only the end counts, so that options hold whichever folder the files were
 * named from.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "miscadmin.h"

#include "lint/engine/path_pattern.h"

/* C strings, without the "." and empty components that change nothing */
List *
path_components(const char *path)
{
	List *components = NIL;
	char *rest;

	for (char *name = strtok_r(pstrdup(path), "/", &rest); name != NULL;
		 name = strtok_r(NULL, "/", &rest))
	{
		if (strcmp(name, ".") != 0)
			components = lappend(components, name);
	}
	return components;
}

/* A name with brackets in it still matches itself. */
static bool
component_matches(const char *glob, const char *name)
{
	return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

/*
 * "**" stands for any number of components, and one is implied at the start.
 * On a mismatch it is enough to let the latest of them take one more.
 */
bool
pattern_matches(const List *pattern, const List *path)
{
	int next = 0;
	int position = 0;
	int retry_next = 0;
	int retry_position = 0;

	while (position < list_length(path))
	{
		const char *glob =
			next < list_length(pattern) ? list_nth(pattern, next) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (glob != NULL && strcmp(glob, "**") == 0)
		{
			retry_next = ++next;
			retry_position = position;
		}
		else if (glob && component_matches(glob, list_nth(path, position)))
		{
			next++;
			position++;
		}
		else
		{
			next = retry_next;
			position = ++retry_position;
		}
	}
	return next == list_length(pattern);
}
