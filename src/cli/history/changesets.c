/*
 * changesets.c
 *		Telling the new changesets of a Liquibase file from the deployed ones.
 *
 * Liquibase deploys changesets, not files, so teams append to a deployed file.
 * It knows a changeset by "author:id", and keeps a checksum of its SQL.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "lib/stringinfo.h"

#include "cli/base/array.h"
#include "cli/base/file.h"
#include "cli/base/words.h"
#include "cli/history/changesets.h"
#include "lint/source/markers.h"

typedef struct Changeset
{
	const char *id;
	const char *options; /* the rest of its first line */
	const char *start;
	const char *end;
} Changeset;

/* Is the text a changelog in Liquibase's formatted SQL? */
bool
is_changelog(const char *text)
{
	return runner_of_markers(text, strlen(text), EVIDENCE_STRONG) ==
		   runner_named("Liquibase");
}

/* Return the first line of the text, in lower case. */
static char *
lower_line(const char *text)
{
	char *line = pnstrdup(text, strcspn(text, "\r\n"));

	for (char *p = line; *p != '\0'; p++)
		*p = pg_ascii_tolower(*p);
	return line;
}

/* Return the length of "author:id", either part of which may be quoted. */
static int
id_length(const char *id)
{
	bool quoted = false;
	int length = 0;

	for (; !strchr(quoted ? "\r\n" : " \t\r\n", id[length]); length++)
		quoted ^= id[length] == '"';
	return length;
}

/* Return the Changesets of a changelog, in file order. */
static Array
list_changesets(const char *text)
{
	MarkerScan scan = {text, strlen(text)};
	Array changesets = {0};
	Changeset *last = NULL;
	const Marker *marker;

	while ((marker = marker_next(&scan, runner_named("Liquibase"))) != NULL)
	{
		const char *id = text + scan.offset + strspn(text + scan.offset, " \t");

		if (marker->kind != MARKER_CHANGESET)
			continue;
		if (last != NULL)
			last->end = text + scan.start;
		last = pg_malloc(sizeof(Changeset));
		*last = (Changeset){pnstrdup(id, id_length(id)),
							lower_line(id + id_length(id)), text + scan.start,
							text + scan.length};
		array_append(&changesets, last);
	}
	return changesets;
}

/* Return a changeset's SQL, without white space or lines of comment. */
static char *
essence(const Changeset *changeset)
{
	StringInfoData sql;
	bool begins_line = true;

	initStringInfo(&sql);
	for (const char *p = changeset->start; p < changeset->end; p++)
	{
		if (begins_line && strncmp(p, "--", 2) == 0)
			p += strcspn(p, "\n");
		if (*p == '\n')
			begins_line = true;
		else if (p < changeset->end && !isspace((unsigned char) *p))
		{
			appendStringInfoChar(&sql, *p);
			begins_line = false;
		}
	}
	return sql.data;
}

static int
compare_ids(const void *a, const void *b)
{
	return strcmp((*(Changeset *const *) a)->id, (*(Changeset *const *) b)->id);
}

/* Blank a changeset in a copy of its text, and keep its line ends. */
static void
blank(char *copy, const char *text, const Changeset *changeset)
{
	for (const char *p = changeset->start; p < changeset->end; p++)
		if (*p != '\r' && *p != '\n')
			copy[p - text] = ' ';
}

char *
changeset_key(const char *path, const char *id)
{
	return lower_line(
		psprintf("%s::%s", path_name(path), text_replace(id, "\"", "")));
}

char *
changesets_left(const char *path, const char *text, KeyTest is_applied,
				void *arg)
{
	Array changesets = list_changesets(text);
	char *left = pg_strdup(text);
	bool any = false;

	if (changesets.count == 0)
		return is_applied(changeset_key(path, "includeAll:raw"), arg) ? NULL
																	  : left;
	for (int i = 0; i < changesets.count; i++)
	{
		const Changeset *changeset = changesets.items[i];

		if (is_applied(changeset_key(path, changeset->id), arg))
			blank(left, text, changeset);
		else
			any = true;
	}
	return any ? left : NULL;
}

char *
pending_changesets(const char *text, const char *deployed_text, bool *edited)
{
	Array deployed = list_changesets(deployed_text);
	Array current = list_changesets(text);
	char *pending = pg_strdup(text);

	array_sort(&deployed, compare_ids);
	*edited = false;
	for (int i = 0; i < current.count; i++)
	{
		const Changeset *changeset = current.items[i];
		const Changeset *old = array_search(&deployed, changeset, compare_ids);
		bool differs = old && strcmp(essence(old), essence(changeset)) != 0;

		if (old == NULL || strstr(changeset->options, "runalways:true") ||
			(differs && strstr(changeset->options, "runonchange:true")))
			continue;
		*edited |= differs;
		blank(pending, text, changeset);
	}
	return pending;
}
