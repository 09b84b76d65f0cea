/*
 * runners.h
 *		How each migration runner names, marks and runs its files.
 *
 * The command links runners.c too, so both files need only c.h.
 */
#ifndef IDEMKEY_RUNNERS_H
#define IDEMKEY_RUNNERS_H

/* The largest file that the linter or the command reads */
#define MAX_MIGRATION_MB 64

typedef enum FileRole
{
	FILE_LINT,
	FILE_HISTORY,
	FILE_DOWN
} FileRole;

typedef enum PathRole
{
	PATH_OTHER,		 /* named after no layout */
	PATH_UP,		 /* a versioned migration */
	PATH_DOWN,		 /* undoes one */
	PATH_BASELINE,	 /* on a new database, runs for all up to its version */
	PATH_REPEATABLE, /* runs after all versioned files, whenever it changes */
} PathRole;

/*
 * A pattern for the last components of a path.  "#" is the version, and "*" is
 * any part of one component.
 */
typedef struct NamePattern
{
	const char *pattern;
	PathRole role;
} NamePattern;

typedef enum MarkerKind
{
	MARKER_HEADER, /* only tells whose file this is */
	MARKER_UP,
	MARKER_DOWN,
	MARKER_STATEMENT_BEGIN,
	MARKER_STATEMENT_END,
	MARKER_BREAKPOINT,
	MARKER_NO_TRANSACTION,
	MARKER_CHANGESET,
	MARKER_ROLLBACK /* the rest of the comment undoes the changeset */
} MarkerKind;

/* The first words of a "--" comment, in any case and with any spacing */
typedef struct Marker
{
	const char *words;
	MarkerKind kind;
	bool identifies; /* no other runner's file would have it */
	bool first_line; /* it counts only there */
} Marker;

typedef enum RunnerTransaction
{
	RUNNER_ASSUMED,	  /* not known, and taken to be one transaction */
	RUNNER_ONE_QUERY, /* one simple query: atomic, but with no BEGIN */
	RUNNER_WRAPS,	  /* between its own BEGIN and COMMIT */
	RUNNER_DETECTS	  /* likewise, unless the statements cannot run so */
} RunnerTransaction;

/* A file of "key = value" lines whose key can be "true" or "false" */
typedef struct Sidecar
{
	const char *suffix;	 /* its name is the migration's plus this, */
	const char *sibling; /* or it has this name in the migration's folder */
	const char *transaction_key; /* NULL if the runner has no sidecar */
} Sidecar;

#define RUNNER_MAX_NAMES 16
#define RUNNER_MAX_MARKERS 8

typedef struct Runner
{
	const char *name;
	NamePattern names[RUNNER_MAX_NAMES]; /* up to a NULL pattern */
	Sidecar sidecar;
	Marker markers[RUNNER_MAX_MARKERS]; /* up to NULL words */
	RunnerTransaction transaction;
	bool transaction_per_section; /* each up marker or changeset begins one */
	bool versions_are_text;		  /* compared digit by digit, less separators */
	const char *const *detected; /* RUNNER_DETECTS: the commands' first words */
	const char *transaction_option; /* after an up marker: no transaction */
	const char *no_transaction;		/* how to turn it off, for messages */
} Runner;

/* Ends with a NULL name */
extern const Runner runners[];

/* For a file that neither its name nor a marker gives away */
extern const Runner *const plain_runner;

/* What a path says of a file.  Its markers may yet name another runner. */
typedef struct MigrationPath
{
	const char *path;
	const Runner *runner; /* never NULL */
	PathRole role;
	bool own_folder;	 /* its folder is the migration, and has the version */
	int history_length;	 /* how much of path is the history's folder and "/" */
	const char *version; /* within path; NULL if it has none */
	int version_length;
} MigrationPath;

extern MigrationPath runner_classify(const char *path);

/* By version, a baseline last; then repeatable files, others; ties by path. */
extern int runner_compare_paths(const MigrationPath *a, const MigrationPath *b);

/* Both must have a version. */
extern int runner_compare_versions(const MigrationPath *a,
								   const MigrationPath *b);

extern bool runner_undoes(const MigrationPath *down, const MigrationPath *up);

#endif /* IDEMKEY_RUNNERS_H */
