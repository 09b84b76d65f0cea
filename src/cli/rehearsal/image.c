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

#include "cli/base/query.h"
#include "cli/rehearsal/image.h"
#include "cli/rehearsal/sql/sql.h"
#include "cli/rehearsal/stage.h"

#define SCHEMA 0
#define ROWS 1

#define MOST_LISTED 10

#define USECS_PER_SECOND 1000000L

/* The columns of changed_rows.sql, and of objects_query */
enum
{
	CHANGE_TEXT,
	CHANGE_MAY_BE_NOISE,
	CHANGE_DEED,
	CHANGE_NAME,
	CHANGE_KEYWORD,
	CHANGE_COLUMNS
};

static const char objects_query[] =
	"SELECT text, false, 'changed the schema: ' || text,"
	" btrim(substring(text FROM '([^ .]+) (?:is |differs)'), '\"'), substring(text FROM '^\\w+'), NULL"
	" FROM pg_temp.changed_objects($1, $2) AS text";

static const char shift_query[] =
	"SELECT nextval(seqrelid) FROM pg_sequence"
	" WHERE coalesce(pg_sequence_last_value(seqrelid), seqstart)::numeric"
	"  + seqincrement BETWEEN seqmin AND seqmax";

/* Run one query in a session of its own, which has the comparison functions. */
static PGresult *
inspect(const char *query, const char *const *values)
{
	PGconn *inspector = stage_inspector();
	PGresult *result = database_query(inspector, query, values);

	copies_disconnect(inspector);
	return result;
}

Image *
image_take(bool with_schema, bool with_rows)
{
	return inspect(psprintf("SELECT %s, %s",
							with_schema ? "pg_temp.schema_image()" : "'{}'",
							with_rows ? "pg_temp.rows_image()" : "'{}'"),
				   NULL);
}

/* Hash the image that a session's open transaction sees, and end that. */
static PGresult *
digest_and_roll_back(PGconn *session)
{
	PGresult *digest;

	stage_lend_functions(session);
	digest = database_query(
		session,
		"SELECT sha256(jsonb_send(jsonb_build_array(pg_temp.schema_image(), pg_temp.rows_image())))",
		NULL);
	PQclear(database_query(session, "ROLLBACK", NULL));
	return digest;
}

bool
image_differs_from_committed(PGconn *session)
{
	PGresult *changed = digest_and_roll_back(session);
	PGresult *committed;
	bool differs;

	PQclear(database_query(session, "BEGIN", NULL));
	committed = digest_and_roll_back(session);
	differs =
		strcmp(PQgetvalue(changed, 0, 0), PQgetvalue(committed, 0, 0)) != 0;
	PQclear(changed);
	PQclear(committed);
	return differs;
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
	return inspect(part == ROWS ? changed_rows_sql : objects_query, values);
}

/* Has any table both gained and lost rows, as a new timestamp would make it? */
static bool
may_be_noise(const PGresult *found)
{
	for (int i = 0; i < PQntuples(found); i++)
	{
		if (*PQgetvalue(found, i, CHANGE_MAY_BE_NOISE) == 't')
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
		twin = image_take(false, true);
		PQclear(found);
		found = changes(ROWS, expected, actual, twin);
		PQclear(twin);
	}
	return found;
}

/* Append a Difference for each row of a comparison's result, and free that. */
static void
append_changes(Array *differences, PGresult *found, bool of_rows)
{
	for (int i = 0; i < PQntuples(found); i++)
	{
		Difference *difference = pg_malloc(sizeof(Difference));

		*difference =
			(Difference){pg_strdup(PQgetvalue(found, i, CHANGE_TEXT)),
						 pg_strdup(PQgetvalue(found, i, CHANGE_DEED)), of_rows,
						 pg_strdup(PQgetvalue(found, i, CHANGE_NAME)),
						 pg_strdup(PQgetvalue(found, i, CHANGE_KEYWORD))};
		for (char *name =
				 strtok(pg_strdup(PQgetvalue(found, i, CHANGE_COLUMNS)), "\n");
			 name; name = strtok(NULL, "\n"))
			array_append(&difference->columns, name);
		array_append(differences, difference);
	}
	PQclear(found);
}

Array
image_compare(const Image *expected, Image *actual, Repeat repeat, void *trial)
{
	Array differences = {0};

	append_changes(&differences, changes(SCHEMA, expected, actual, NULL),
				   false);
	if (repeat != NULL)
		append_changes(&differences,
					   changed_rows(expected, actual, repeat, trial), true);
	PQclear(actual);
	return differences;
}

char *
differences_describe(const Array *differences)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < Min(differences->count, MOST_LISTED); i++)
		appendStringInfo(&text, "\n%s",
						 ((Difference *) differences->items[i])->text);
	if (differences->count > MOST_LISTED)
		appendStringInfo(&text, "\nand %d more",
						 differences->count - MOST_LISTED);
	return text.len > 0 ? text.data + 1 : NULL;
}
