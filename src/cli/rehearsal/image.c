/*
 * image.c
 *		Images of the database's schema and rows, and the differences between
 *		two.
 *
 * The comparison is in src/rehearsal/compare.sql.  Values from the clock, a
 * random function or a sequence differ between any two runs.  To recognize that
 * noise we repeat the trial, and call its image the "twin".
 */
#include "postgres_fe.h"

#include <time.h>

#include "lib/stringinfo.h"

#include "cli/rehearsal/image.h"
#include "cli/rehearsal/stage.h"

#define SCHEMA 0
#define ROWS 1

#define MAX_LISTED 10
#define USECS_PER_SECOND 1000000L

/* Both queries return a description, and whether the change could be noise. */
static const char objects_query[] =
	"SELECT *, false FROM pg_temp.changed_objects($1, $2)";
static const char rows_query[] =
	"SELECT summary, least(rows_added, rows_removed) > 0"
	" FROM pg_temp.changed_rows($1, $2, nullif($3::jsonb, 'null'))";

static const char shift_query[] =
	"SELECT nextval(seqrelid) FROM pg_sequence"
	" WHERE coalesce(pg_sequence_last_value(seqrelid), seqstart)::numeric"
	"  + seqincrement BETWEEN seqmin AND seqmax";

static PGresult *
inspect(const char *query, const char *const *values)
{
	PGconn *inspector = stage_inspector();
	PGresult *result = stage_query(inspector, query, values);

	PQfinish(inspector);
	return result;
}

Image *
image_take(bool with_rows)
{
	return inspect(with_rows
					   ? "SELECT pg_temp.schema_image(), pg_temp.rows_image()"
					   : "SELECT pg_temp.schema_image(), '{}'",
				   NULL);
}

void
image_shift_sequences(void)
{
	PQclear(inspect(shift_query, NULL));
}

/*
 * Compare one part of two images; NULL if it is identical.  twin may be NULL.
 */
static PGresult *
changes(int part, const Image *expected, const Image *actual, const Image *twin)
{
	const char *values[] = {PQgetvalue(expected, 0, part),
							PQgetvalue(actual, 0, part), NULL, NULL};

	if (strcmp(values[0], values[1]) == 0)
		return NULL;
	if (part == ROWS)
		values[2] = twin ? PQgetvalue(twin, 0, ROWS) : "null";
	return inspect(part == ROWS ? rows_query : objects_query, values);
}

static bool
may_be_noise(const PGresult *found)
{
	for (int i = 0; i < PQntuples(found); i++)
	{
		if (*PQgetvalue(found, i, 1) == 't')
			return true;
	}
	return false;
}

/*
 * Compare rows, taking up to two twins to rule out noise.  The last twin is at
 * least a second later, in case a timestamp is stored in whole seconds.
 */
static PGresult *
changed_rows(const Image *expected, const Image *actual, Repeat repeat,
			 void *trial)
{
	time_t began = time(NULL);
	PGresult *found = changes(ROWS, expected, actual, NULL);
	bool late = false;

	for (int twins = 0; !late && may_be_noise(found); twins++)
	{
		Image *twin;

		late = twins > 0 || time(NULL) > began + 1;
		if (twins > 0)
			pg_usleep(USECS_PER_SECOND);
		repeat(trial);
		twin = image_take(true);
		PQclear(found);
		found = changes(ROWS, expected, actual, twin);
		PQclear(twin);
	}
	return found;
}

static void
append_changes(StringInfo out, PGresult *found)
{
	for (int i = 0; i < Min(PQntuples(found), MAX_LISTED); i++)
		appendStringInfo(out, "\n%s", PQgetvalue(found, i, 0));
	if (PQntuples(found) > MAX_LISTED)
		appendStringInfo(out, "\nand %d more", PQntuples(found) - MAX_LISTED);
	PQclear(found);
}

char *
image_compare(const Image *expected, Image *actual, Repeat repeat, void *trial)
{
	StringInfoData text;

	initStringInfo(&text);
	append_changes(&text, changes(SCHEMA, expected, actual, NULL));
	if (repeat != NULL)
		append_changes(&text, changed_rows(expected, actual, repeat, trial));
	PQclear(actual);
	return text.len > 0 ? text.data + 1 : NULL;
}
