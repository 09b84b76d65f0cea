/*
 * paths.c
 *		Classifying migration files by their paths, and putting them in order.
 */
#include "c.h"

#include "lint/source/characters.h"
#include "lint/source/runners.h"

static const char *const sql_extensions[] = {".sql", ".psql", ".pgsql", ".ddl"};

static const char *const code_extensions[] = {
	".cjs", ".cs",	".ex",	".exs", ".go", ".groovy", ".java",	".js", ".kt",
	".mjs", ".mts", ".php", ".py",	".rb", ".rs",	  ".scala", ".sh", ".ts"};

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

static bool
is_code_extension(const char *extension)
{
	for (int i = 0; i < lengthof(code_extensions); i++)
		if (strcmp(extension, code_extensions[i]) == 0)
			return true;
	return false;
}

bool
is_sql_name(const char *path)
{
	const char *extension = strrchr(path, '.');

	for (int i = 0; extension != NULL && i < lengthof(sql_extensions); i++)
		if (pg_strcasecmp(extension, sql_extensions[i]) == 0)
			return true;
	return false;
}

/* Is it a test or a type declaration, which may lie beside a migration? */
static bool
is_companion(const char *name)
{
	return strstr(name, "_test.go") || strstr(name, ".test.") ||
		   strstr(name, ".spec.") || strstr(name, ".d.ts");
}

/*
 * Match a NamePattern, and store the version in *result.  A programming
 * language's extension may stand for the final ".sql".  The depth of recursion
 * is limited by the number of stars in the pattern.
 */
static bool
matches(const char *pattern, const char *p, MigrationPath *result)
{
	for (; *pattern != '*'; pattern++)
	{
		if (*pattern == '.' && *p == '.' && strcmp(pattern, ".sql") == 0 &&
			is_code_extension(p))
		{
			result->is_code = true;
			return !is_companion(result->path + result->history_length);
		}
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

/* Return the runner whose folder a file is in, or else the plain runner. */
static const Runner *
runner_of_folder(const MigrationPath *file)
{
	int start = last_components(file->path, 3);

	for (const Runner *runner = runners; runner->name; runner++)
		if (runner->folder && strncmp(file->path + start, runner->folder,
									  strlen(runner->folder)) == 0)
			return runner;
	return plain_runner;
}

/* Match a path against the runners' patterns, to find its role and version. */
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
			if (!matches(name->pattern, path + result.history_length, &result))
				continue;
			if (runner == plain_runner)
				result.runner = runner_of_folder(&result);
			return result;
		}
	return (MigrationPath){path, plain_runner, PATH_OTHER,
						   .history_length = last_components(path, 1)};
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

int
compare_version_numbers(const char *a, int a_length, const char *b,
						int b_length)
{
	const char *a_end = a + a_length;
	const char *b_end = b + b_length;
	int order = 0;

	while (order == 0 && (a < a_end || b < b_end))
	{
		const char *a_digits = take_number(&a, a_end, &a_length);
		const char *b_digits = take_number(&b, b_end, &b_length);

		order = a_length != b_length ? a_length - b_length
									 : memcmp(a_digits, b_digits, a_length);
	}
	return order;
}

/* Compare two versions as text, skipping their separators. */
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

	if (a->runner->order == ORDER_DIGITS && b->runner->order == ORDER_DIGITS)
		return compare_digits(a->version, a_end, b->version, b_end);
	return compare_version_numbers(a->version, a->version_length, b->version,
								   b->version_length);
}

/* Return a sort key: versioned files, then repeatable ones, then others. */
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

	if (order == 0 && a->runner->order == ORDER_NAMES &&
		b->runner->order == ORDER_NAMES)
		return strcmp(a->path, b->path);
	if (order == 0 && a->version)
		order = runner_compare_versions(a, b);
	if (order == 0)
		order = (a->role == PATH_BASELINE) - (b->role == PATH_BASELINE);
	return order != 0 ? order : strcmp(a->path, b->path);
}

/* Are two files in the same migrations folder? */
bool
paths_share_history(const MigrationPath *a, const MigrationPath *b)
{
	return a->history_length == b->history_length &&
		   strncmp(a->path, b->path, a->history_length) == 0;
}

/* Do their paths show that "down" is the down migration of "up"? */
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
