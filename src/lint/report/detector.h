/*
 * detector.h
 *		The interface between the engine and the detectors: what a detector
 *		sees, and how it reports.
 */
#ifndef IDEMKEY_REPORT_DETECTOR_H
#define IDEMKEY_REPORT_DETECTOR_H

#include "lint/model/arena.h"
#include "lint/model/step.h"
#include "lint/report/rule_table.h"

/* A file that is being linted.  It lasts until its deploy ends. */
typedef struct Migration
{
	Script script;	   /* includes any phase and recovery from options */
	bool has_recovery; /* a down file or section, or a recovery comment */
	bool linted;	   /* false if we only report that it was edited */
	bool is_down;	   /* it undoes the file before it */
	bool edited;	   /* it has changed since it was deployed */
	const char *newer; /* a deployed file with a higher version, or NULL */
	int allowances;	   /* ALLOWS_LATE and the like */
	int position;	   /* its index among all the files */
	RuleSet ignored;   /* rules turned off by options or by ignore-file */

	/* What "idemkey check" saw when it ran the file; see engine/observed.c */
	bool is_unseen; /* under --run, did the tool pass it over? */
	bool was_run;
	RuleSet unobserved; /* if it was not: more rules that a run might fire */
	List *observed;
} Migration;

/*
 * Where findings point, usually a statement.  It lasts until the deploy ends.
 */
typedef struct Site
{
	const Migration *migration;
	Place place;
	int statement_line; /* the first of its statement, or of its DO block */
	Phase phase;
	const char *caveat; /* why no SQL can take its place as it is, or NULL */
	const char *sent;	/* the start of its statement, if that was recorded */
	List *ignores;
	List *findings;
} Site;

/* The tables that the user says are small */
typedef struct SmallTables
{
	List *names; /* each a List of Strings */
	double rows; /* and any that is known to have fewer rows than this */
} SmallTables;

/* The deploy that is being linted */
typedef struct Deploy
{
	Model *model;
	MemoryContext context; /* lasts until the deploy ends */
	Arena arena;		   /* in that context */
	const SmallTables *small;
	const Migration *migration;
	const Step *step;	/* NULL outside a detector's "step" */
	Site *site;			/* that step's site, or NULL until current_site() */
	int statement_line; /* for that site */
	List *sites;
	struct FindingTexts *texts; /* private to finding.c */
} Deploy;

typedef struct Finding
{
	RuleId rule;

	/* A detector may set these. */
	bool withdrawn; /* takes the finding back */
	bool is_minor;	/* makes it low: the harm is slight, as on a small table */
	bool is_doubtful; /* makes it low, unless a trial has confirmed it */

	/*
	 * For a repeated write, what it writes: "table" for an insert, and
	 * "table.column" for an update.  The names have no schema and no quotes.
	 */
	const char *written;
	int cause; /* a file's findings with the same rule and cause are one */

	/* These are decided once the deploy has ended. */
	bool shown;
	bool is_observed; /* is it from a trial, and not from a detector? */
	const char
		*objection;	  /* a sentence on how a trial contradicts it, or NULL */
	List *more_lines; /* of the findings that were folded into this one */
	List *evidence;	  /* C strings: sentences on what a run has shown */
} Finding;

/*
 * A detector: the hooks through which it sees a deploy.  Any hook may be NULL.
 * A detector sees only files that are linted, not those that are deployed.  It
 * gets a new zeroed state of state_size bytes for each deploy.
 *
 * "step" is called for each statement, including those that did not parse, in a
 * memory context that is reset after the statement.  The other hooks run in the
 * deploy's context.
 */
typedef struct Detector
{
	Size state_size;
	void (*step)(Deploy *deploy, const Step *step, void *state);
	void (*end_file)(Deploy *deploy, void *state);
	void (*end_deploy)(Deploy *deploy, void *state);
	void (*begin_file)(Deploy *deploy, void *state);
} Detector;

/*
 * These are in finding.c.  A message is whole sentences.  A fix is SQL, with
 * any advice in comments.  report() copies both, and the Sites and Findings
 * that these functions return last until the deploy ends.
 */
extern Site *current_site(Deploy *deploy);
extern Site *site_at(Deploy *deploy, const Migration *migration, Place place);
extern Finding *report(Deploy *deploy, Site *site, RuleId rule, const char *fix,
					   const char *message, ...) pg_attribute_printf(5, 6);
extern void lower_if_run_once(Finding *finding, const Site *site);
extern const char *describe_line(const Deploy *deploy, const Script *script,
								 int line);
extern bool table_is_named_small(const Deploy *deploy, const Table *table);
extern bool table_is_small(const Deploy *deploy, const Table *table);

#endif /* IDEMKEY_REPORT_DETECTOR_H */
