/*
 * runners.c
 *		The table of migration runners, and classifying files by their paths.
 *
 * docs/layouts.md gives the source of each fact in the table.
 */
#include "c.h"

#include "lint/source/runners.h"

static const char *const flyway_detects[] = {
	"create index concurrently",
	"create unique index concurrently",
	"drop index concurrently",
	"create database",
	"drop database",
	"create tablespace",
	"drop tablespace",
	"create subscription",
	"drop subscription",
	"alter system",
	"reindex schema",
	"reindex database",
	"reindex system",
	"vacuum",
	"discard all",
	NULL,
};

/*
 * A path belongs to the first runner that has a pattern for it.  A runner with
 * no patterns names its files as others do, and is identified by its markers.
 */
const Runner runners[] = {
	{
		.name = "diesel",
		.names = {{"#*/up.sql", PATH_UP}, {"#*/down.sql", PATH_DOWN}},
		.versions_are_text = true,
		.sidecar = {.sibling = "metadata.toml",
					.transaction_key = "run_in_transaction"},
		.transaction = RUNNER_WRAPS,
		.no_transaction = "run_in_transaction = false in metadata.toml",
	},
	{
		.name = "Prisma",
		.names = {{"#*/migration.sql", PATH_UP}},
		.transaction = RUNNER_ONE_QUERY,
	},
	{
		.name = "Flyway",
		.names = {{"V#__*.sql", PATH_UP},
				  {"V#.sql", PATH_UP},
				  {"B#__*.sql", PATH_BASELINE},
				  {"U#__*.sql", PATH_DOWN},
				  {"U#.sql", PATH_DOWN},
				  {"R__*.sql", PATH_REPEATABLE}},
		.sidecar = {.suffix = ".conf",
					.transaction_key = "executeInTransaction"},
		.transaction = RUNNER_DETECTS,
		.detected = flyway_detects,
		.no_transaction = "executeInTransaction=false in the file's .conf",
	},
	{
		.name = "golang-migrate",
		.names = {{"#*.up.sql", PATH_UP}, {"#*.down.sql", PATH_DOWN}},
		.transaction = RUNNER_ONE_QUERY,
	},
	{
		.name = "goose",
		.markers = {{"+goose Up", MARKER_UP, true},
					{"+goose Down", MARKER_DOWN, true},
					{"+goose StatementBegin", MARKER_STATEMENT_BEGIN, true},
					{"+goose StatementEnd", MARKER_STATEMENT_END, true},
					{"+goose NO TRANSACTION", MARKER_NO_TRANSACTION, true}},
		.transaction = RUNNER_WRAPS,
		.no_transaction = "-- +goose NO TRANSACTION",
	},
	{
		.name = "dbmate",
		.markers = {{"migrate:up", MARKER_UP, true},
					{"migrate:down", MARKER_DOWN, true}},
		.transaction = RUNNER_WRAPS,
		.transaction_per_section = true,
		.transaction_option = "transaction:false",
		.no_transaction = "-- migrate:up transaction:false",
	},
	{
		.name = "sql-migrate",
		.markers = {{"+migrate Up", MARKER_UP, true},
					{"+migrate Down", MARKER_DOWN, true},
					{"+migrate StatementBegin", MARKER_STATEMENT_BEGIN, true},
					{"+migrate StatementEnd", MARKER_STATEMENT_END, true}},
		.transaction = RUNNER_WRAPS,
		.transaction_option = "notransaction",
		.no_transaction = "-- +migrate Up notransaction",
	},
	{
		.name = "sqlx",
		.markers = {{"no-transaction", MARKER_NO_TRANSACTION, true, true},
					{"Add migration script here", MARKER_HEADER, true},
					{"Add up migration script here", MARKER_HEADER, true}},
		.transaction = RUNNER_WRAPS,
		.no_transaction = "-- no-transaction",
	},
	{
		.name = "Drizzle",
		.markers = {{"> statement-breakpoint", MARKER_BREAKPOINT, true}},
		.transaction = RUNNER_WRAPS,
	},
	{
		.name = "Liquibase",
		.markers = {{"liquibase formatted sql", MARKER_HEADER, true},
					{"changeset", MARKER_CHANGESET},
					{"rollback", MARKER_ROLLBACK},
					{"liquibase rollback", MARKER_ROLLBACK}},
		.transaction = RUNNER_WRAPS,
		.transaction_per_section = true,
		.transaction_option = "runInTransaction:false",
		.no_transaction = "runInTransaction:false on the changeset",
	},
	{
		.name = "pg_dump",
		.markers = {{"PostgreSQL database dump", MARKER_HEADER, true},
					{"PostgreSQL database cluster dump", MARKER_HEADER, true}},
		.transaction = RUNNER_ASSUMED,
	},
	{
		.name = "plain",
		.names = {{"#*_down.sql", PATH_DOWN},
				  {"#*-down.sql", PATH_DOWN},
				  {"#*.undo.sql", PATH_DOWN},
				  {"#*.rollback.sql", PATH_DOWN},
				  {"v#*_down.sql", PATH_DOWN},
				  {"v#*-down.sql", PATH_DOWN},
				  {"v#*.undo.sql", PATH_DOWN},
				  {"v#*.rollback.sql", PATH_DOWN},
				  {"V#*_down.sql", PATH_DOWN},
				  {"V#*-down.sql", PATH_DOWN},
				  {"V#*.undo.sql", PATH_DOWN},
				  {"V#*.rollback.sql", PATH_DOWN},
				  {"#*.sql", PATH_UP},
				  {"v#*.sql", PATH_UP},
				  {"V#*.sql", PATH_UP}},
		.transaction = RUNNER_ASSUMED,
	},
	{NULL},
};

const Runner *const plain_runner = &runners[lengthof(runners) - 2];

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static const char *
skip_digits(const char *p)
{
	while (is_digit(*p))
		p++;
	return p;
}

/*
 * Skip a version: numbers separated by ".", "_" or "-".  In 1_2_2fa.sql the
 * version is 1_2.
 */
static const char *
skip_version(const char *p)
{
	p = skip_digits(p);
	while (*p != '\0' && strchr("._-", *p) && is_digit(p[1]))
	{
		const char *end = skip_digits(p + 1);

		if (*end == '\0' || !strchr("._-/", *end))
			break;
		p = end;
	}
	return p;
}

/*
 * Match a NamePattern, and store the version in *result.  The depth of
 * recursion is limited by the number of stars in the pattern.
 */
static bool
matches(const char *pattern, const char *p, MigrationPath *result)
{
	for (; *pattern != '*'; pattern++)
	{
		if (*pattern == '#' && is_digit(*p))
		{
			result->version = p;
			p = skip_version(p);
			result->version_length = (int) (p - result->version);
		}
		else if (*pattern == '#' || *pattern != *p++)
			return false;
		else if (*pattern == '\0')
			return true;
	}
	for (; !matches(pattern + 1, p, result); p++)
		if (*p == '\0' || *p == '/')
			return false;
	return true;
}

/* Return the offset at which a path's last "count" components start. */
static int
last_components(const char *path, int count)
{
	int offset = (int) strlen(path);

	while (offset > 0 && (path[offset - 1] != '/' || --count > 0))
		offset--;
	return offset;
}

MigrationPath
runner_classify(const char *path)
{
	for (const Runner *runner = runners; runner->name; runner++)
		for (const NamePattern *name = runner->names; name->pattern; name++)
		{
			MigrationPath result = {path, runner, name->role};

			result.own_folder = strchr(name->pattern, '/') != NULL;
			result.history_length =
				last_components(path, result.own_folder ? 2 : 1);
			if (matches(name->pattern, path + result.history_length, &result))
				return result;
		}
	return (MigrationPath){path, plain_runner, PATH_OTHER, false,
						   last_components(path, 1)};
}

/*
 * Return the next number's digits, without leading zeroes, and set *length.
 * The number may be of any size.  Zero, and a missing number, have length 0.
 */
static const char *
take_number(const char **p, const char *end, int *length)
{
	const char *start = *p;

	while (start < end && (*start == '0' || !is_digit(*start)))
	{
		if (*start++ == '0' && !is_digit(*start))
			break;
	}
	*p = start < end ? skip_digits(start) : end;
	*length = (int) (*p - start);
	return start;
}

static int
compare_numbers(const char *a, const char *a_end, const char *b,
				const char *b_end)
{
	int order = 0;

	while (order == 0 && (a < a_end || b < b_end))
	{
		int a_length;
		int b_length;
		const char *a_digits = take_number(&a, a_end, &a_length);
		const char *b_digits = take_number(&b, b_end, &b_length);

		order = a_length != b_length ? a_length - b_length
									 : memcmp(a_digits, b_digits, a_length);
	}
	return order;
}

static int
compare_digits(const char *a, const char *a_end, const char *b,
			   const char *b_end)
{
	for (; a < a_end && b < b_end; a++, b++)
	{
		a += !is_digit(*a);
		b += !is_digit(*b);
		if (*a != *b)
			return *a - *b;
	}
	return (a < a_end) - (b < b_end);
}

int
runner_compare_versions(const MigrationPath *a, const MigrationPath *b)
{
	const char *a_end = a->version + a->version_length;
	const char *b_end = b->version + b->version_length;

	if (a->runner->versions_are_text && b->runner->versions_are_text)
		return compare_digits(a->version, a_end, b->version, b_end);
	return compare_numbers(a->version, a_end, b->version, b_end);
}

static int
rank(const MigrationPath *file)
{
	if (file->version)
		return 0;
	return file->role == PATH_REPEATABLE ? 1 : 2;
}

int
runner_compare_paths(const MigrationPath *a, const MigrationPath *b)
{
	int order = rank(a) - rank(b);

	if (order == 0 && a->version)
		order = runner_compare_versions(a, b);
	if (order == 0)
		order = (a->role == PATH_BASELINE) - (b->role == PATH_BASELINE);
	return order != 0 ? order : strcmp(a->path, b->path);
}

bool
runner_undoes(const MigrationPath *down, const MigrationPath *up)
{
	int shared =
		up->own_folder ? last_components(up->path, 1) : up->history_length;

	return down->role == PATH_DOWN && up->role == PATH_UP &&
		   down->history_length == up->history_length &&
		   strncmp(down->path, up->path, shared) == 0 &&
		   runner_compare_versions(down, up) == 0;
}
