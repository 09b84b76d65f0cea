/*
 * runners.h
 *		How each migration runner names, marks and runs its files.
 *
 * The command links runners.c too, so this file and that one may use nothing
 * from the server but c.h.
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
	PATH_OTHER,		 /* matches no runner's pattern */
	PATH_UP,		 /* a versioned migration */
	PATH_DOWN,		 /* undoes one */
	PATH_BASELINE,	 /* replaces the files up to its version */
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
	MARKER_HEADER, /* only identifies the runner */
	MARKER_UP,
	MARKER_DOWN,
	MARKER_STATEMENT_BEGIN,
	MARKER_STATEMENT_END,
	MARKER_BREAKPOINT,
	MARKER_NO_TRANSACTION,
	MARKER_CHANGESET,
	MARKER_ROLLBACK /* the rest of the comment undoes the changeset */
} MarkerKind;

/*
 * A marker is a "--" comment that means something to a runner.  It is matched
 * by its first words, in any case and with any spacing.
 */
typedef struct Marker
{
	const char *words;
	MarkerKind kind;
	bool identifies; /* no other runner's file would have it */
	bool first_line; /* it is a marker only on the first line */
} Marker;

typedef enum RunnerTransaction
{
	RUNNER_ASSUMED,	  /* not known, and taken to be one transaction */
	RUNNER_ONE_QUERY, /* one simple query: atomic, but with no BEGIN */
	RUNNER_WRAPS,	  /* between its own BEGIN and COMMIT */
	RUNNER_DETECTS	  /* wraps, unless it sees a statement in "detected" */
} RunnerTransaction;

/*
 * A sidecar is a file of "key = value" lines beside a migration, in which one
 * key says whether to use a transaction.  It is named by suffix or by sibling.
 */
typedef struct Sidecar
{
	const char *suffix;			 /* added to the migration's name */
	const char *sibling;		 /* a fixed name in the migration's folder */
	const char *transaction_key; /* NULL if the runner has no sidecar */
} Sidecar;

#define RUNNER_MAX_NAMES 16
#define RUNNER_MAX_MARKERS 8

typedef struct Runner
{
	const char *name;
	NamePattern names[RUNNER_MAX_NAMES]; /* ends with a NULL pattern */
	Sidecar sidecar;
	Marker markers[RUNNER_MAX_MARKERS]; /* ends with NULL words */
	RunnerTransaction transaction;
	bool transaction_per_section; /* each up marker or changeset begins one */
	bool versions_are_text;		  /* compare digit by digit, not as numbers? */
	/* first words of commands; see RUNNER_DETECTS */
	const char *const *detected;
	/* marker option that turns the transaction off */
	const char *transaction_option;
	/* how to turn the transaction off, for messages */
	const char *no_transaction;
} Runner;

/* Ends with a NULL name */
extern const Runner runners[];

/* The runner of a file that neither its name nor a marker identifies */
extern const Runner *const plain_runner;

/*
 * What a file's path tells us.  Its markers may still indicate another runner.
 */
typedef struct MigrationPath
{
	const char *path;
	const Runner *runner; /* never NULL */
	PathRole role;
	bool own_folder;	 /* is each migration a folder, as in Prisma? */
	int history_length;	 /* length of the migrations folder's path and "/" */
	const char *version; /* within path; NULL if it has none */
	int version_length;
} MigrationPath;

extern MigrationPath runner_classify(const char *path);

/*
 * Order files as runners apply them: by version, with a baseline last among
 * those of its version; then repeatable files; then others.  Ties go by path.
 */
extern int runner_compare_paths(const MigrationPath *a, const MigrationPath *b);

/* Both must have a version. */
extern int runner_compare_versions(const MigrationPath *a,
								   const MigrationPath *b);

extern bool runner_undoes(const MigrationPath *down, const MigrationPath *up);

#endif /* IDEMKEY_RUNNERS_H */
