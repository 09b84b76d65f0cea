/*
 * path_pattern.c
 *		Matching a path or a glob against the end of a file's name.
 *
 * Only the end has to match, so that options apply whichever directory the
 * command was run from.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "miscadmin.h"

#include "lint/engine/path_pattern.h"

/* Split a path into C strings, dropping "." and empty components. */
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

/*
 * Does a name match a glob?  We try equality first, so that a name with
 * brackets matches itself.
 */
static bool
component_matches(const char *glob, const char *name)
{
	return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

/*
 * Match path components.  "**" matches any number of components, and is implied
 * at the start.  On a mismatch we backtrack only to the latest "**", which is
 * sufficient.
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
