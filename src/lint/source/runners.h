/*
 * runners.h
 *		How each migration runner names, marks and runs its files.
 *
 * The command links runners.c and paths.c too, so they and this file may use
 * nothing from the server but c.h.
 */
#ifndef IDEMKEY_RUNNERS_H
#define IDEMKEY_RUNNERS_H

/* The largest file that the linter or the command reads */
#define MAX_MIGRATION_MB 64

typedef enum FileRole
{
	FILE_LINT,
	FILE_DEPLOYED,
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
	MARKER_NO_TRANSACTION, /* for the whole file */
	MARKER_BARE_SECTION,   /* the same, for the section that it is in */
	MARKER_CHANGESET,
	MARKER_ROLLBACK, /* the rest of the comment undoes the changeset */
	MARKER_IGNORE	 /* the runner leaves out the lines that follow */
} MarkerKind;

/* How sure a marker makes us of a file's runner */
typedef enum Evidence
{
	EVIDENCE_NONE,
	EVIDENCE_WEAK,	/* others have such lines, so a file's name overrides it */
	EVIDENCE_STRONG /* no other runner's file would have it */
} Evidence;

/* Where a runner looks for a marker */
typedef enum MarkerPlace
{
	PLACE_LINE,		  /* first on a line, in any case, with any spacing */
	PLACE_MARGIN,	  /* the same, but not indented, and in the same case */
	PLACE_FIRST_LINE, /* the same, at the start of the file */
	PLACE_HEADER,	  /* in the opening comments, if a blank line ends them */
	PLACE_ANYWHERE
} MarkerPlace;

/* A "--" comment that means something to a runner, known by its first words */
typedef struct Marker
{
	const char *words;
	MarkerKind kind;
	Evidence evidence;
	MarkerPlace place;
} Marker;

/* The transaction that a runner gives a file unless it is told otherwise */
typedef enum RunnerTransaction
{
	RUNNER_ASSUMED,	 /* not known, and taken to be one */
	RUNNER_NONE,	 /* but see Runner.one_query */
	RUNNER_IMPLICIT, /* a pipeline, which is a block if it has two statements */
	RUNNER_WRAPS	 /* it sends BEGIN and COMMIT */
} RunnerTransaction;

typedef enum FileOrder
{
	ORDER_NUMBERS, /* by version, part by part */
	ORDER_DIGITS,  /* by version, as text without its separators */
	ORDER_NAMES	   /* by the whole name, as text */
} FileOrder;

/* What a runner notes of a migration, and so knows it by */
typedef enum Identity
{
	IDENTITY_VERSION, /* its whole version, as numbers */
	IDENTITY_NUMBER,  /* its leading digits, as a number */
	IDENTITY_DIGITS,  /* the same, as text */
	IDENTITY_PREFIX,  /* its name up to the first underscore */
	IDENTITY_NAME	  /* its name, or its folder's */
} Identity;

/* What a runner does if the file of an applied migration is gone */
typedef enum Missing
{
	MISSING_IGNORED,
	MISSING_REFUSED,
	MISSING_REFUSED_BEFORE_ANOTHER, /* unless no file comes after it */
	MISSING_REFUSED_IF_LAST			/* unless a later one is applied */
} Missing;

/* What a runner demands of a file's text, or else refuses it */
#define DEMANDS_UP 0x01		   /* an up marker */
#define DEMANDS_DOWN 0x02	   /* a down marker */
#define DEMANDS_ORDER 0x04	   /* the up marker before the down marker */
#define DEMANDS_SEMICOLON 0x08 /* after the last statement */
#define DEMANDS_BODY_MARK 0x10 /* around a statement with semicolons inside */

/* The settings of a session that can matter to the next file */
typedef enum Leak
{
	LEAK_PATH,	  /* search_path */
	LEAK_ROLE,	  /* role */
	LEAK_REPLICA, /* session_replication_role */
	LEAK_COUNT
} Leak;

#define KEEPS(leak) (1 << (leak))
#define KEEPS_ALL (KEEPS(LEAK_COUNT) - 1)

/* What the command has found in a project's settings for its runner */
#define ALLOWS_LATE 0x01
#define ALLOWS_CONCURRENTLY 0x02
#define FORBIDS_CONCURRENTLY 0x04

/* What a runner needs in a file, for writing fixes.  Any field may be NULL. */
typedef struct FileForm
{
	const char *begin;
	const char *bare;		 /* begins a file that has no transaction */
	const char *bare_advice; /* what such a file needs outside its text */
	const char *separator;	 /* goes between two statements */
	const char *end;

	/* For a statement that has semicolons in its body */
	const char *before_body;
	const char *after_body;
	const char *body_option; /* goes on the last line of "begin" or "bare" */
} FileForm;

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

	/* How its files are recognized and sorted */
	NamePattern names[RUNNER_MAX_NAMES]; /* ends with a NULL pattern */
	const char *folder;					 /* how its folder's path ends */
	const char *sign; /* a file that only this runner's folder has */
	Marker markers[RUNNER_MAX_MARKERS]; /* ends with NULL words */
	const char *picks_up; /* a POSIX pattern for those that it runs */
	const char *example;  /* a path below the folder that matches it */
	FileOrder order;
	Identity identity;

	/* What it refuses */
	Missing missing;
	int demands;
	bool keeps_order;		/* a file older than one that it has run */
	bool checks_title;		/* an applied file with another description */
	bool checks_text;		/* an applied file with another checksum */
	bool refuses_gaps;		/* versions that are not 1, 2, 3 and so on */
	bool stops_after_crash; /* all, until somebody repairs its notes */

	/* POSIX patterns, in lower case, for the settings that lift its refusals */
	const char *late_setting;
	const char *missing_setting;
	const char *lock_setting; /* for a lock that a concurrent build waits on */

	/*
	 * Its version table, if it finds that by the search path that a file leaves
	 */
	const char *unqualified_table;

	/* How it runs the files */
	int keeps; /* KEEPS() of each setting that reaches the next file */
	RunnerTransaction transaction;
	bool notes_in_transaction;	  /* its note of a file commits with the file */
	bool in_current_schema;		  /* that note goes in the first schema */
	bool transaction_per_section; /* each up marker or changeset begins one */
	bool refuses_commit; /* it fails if the file has ended its transaction */
	bool shares_transaction; /* all pending files run in the same one */

	/*
	 * Does it send a section as one simple query?  Several statements are then
	 * a transaction block, even with the runner's own transaction off.
	 */
	bool one_query;
	bool refuses_mixed; /* a file may not have "detected" commands and others */

	/* The first words of commands; each list ends with NULL */
	const char *const *detected; /* their file runs with no transaction */
	const char *const *apart;	 /* they run between two transactions */
	const char *const *unsplit;	 /* their file is one query; "*" skips words */

	/* These turn the transaction off, as does MARKER_NO_TRANSACTION. */
	Sidecar sidecar;
	const char *transaction_option; /* an option of a marker */

	FileForm form;
} Runner;

/* Ends with a NULL name */
extern const Runner runners[];

/* The runner of a file that neither its name nor a marker identifies */
extern const Runner *const plain_runner;

/* Might the runner send all of a file's statements as one query? */
static inline bool
runner_may_send_whole(const Runner *runner)
{
	return runner->one_query || runner->unsplit != NULL;
}

/* Return the runner of this name, in any case, or NULL. */
extern const Runner *runner_named(const char *name);

/*
 * What a file's path tells us.  Its markers may still indicate another runner.
 */
typedef struct MigrationPath
{
	const char *path;
	const Runner *runner; /* never NULL */
	PathRole role;
	bool own_folder;	 /* is each migration a folder, as in Prisma? */
	bool is_code;		 /* named as a migration, but in Go or the like? */
	int history_length;	 /* length of the migrations folder's path and "/" */
	const char *version; /* within path; NULL if it has none */
	int version_length;
} MigrationPath;

extern MigrationPath runner_classify(const char *path);

/* Does a path end with an extension that SQL files have? */
extern bool is_sql_name(const char *path);

/*
 * Order files as runners apply them: by version, with a baseline last among
 * those of its version; then repeatable files; then others.  Ties go by path.
 */
extern int runner_compare_paths(const MigrationPath *a, const MigrationPath *b);

/* Compare two files' versions as their runner does.  Both must have one. */
extern int runner_compare_versions(const MigrationPath *a,
								   const MigrationPath *b);

/* Compare two versions as numbers, part by part. */
extern int compare_version_numbers(const char *a, int a_length, const char *b,
								   int b_length);

extern bool paths_share_history(const MigrationPath *a, const MigrationPath *b);
extern bool runner_undoes(const MigrationPath *down, const MigrationPath *up);

#endif /* IDEMKEY_RUNNERS_H */
