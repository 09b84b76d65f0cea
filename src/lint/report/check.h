/*
 * check.h
 *		What a rule sees, and how it reports.
 */
#ifndef IDEMKEY_REPORT_CHECK_H
#define IDEMKEY_REPORT_CHECK_H

#include "lint/model/arena.h"
#include "lint/model/step.h"
#include "lint/report/rule_table.h"

/* A file that is being linted.  It lasts until its deploy ends. */
typedef struct Migration
{
	Script script;	   /* with the phase and recovery that options give */
	bool has_recovery; /* a down file or section, or a recovery comment */
	bool linted;	   /* false if it is only here for having been edited */
	bool edited;	   /* it has changed since it was deployed */
	int position;	   /* among all the files */
	RuleSet ignored;   /* by options, or by a comment for the whole file */
} Migration;

/* A statement, for as long as its deploy lasts */
typedef struct Site
{
	const Migration *migration;
	Place place;
	Phase phase;
	List *ignores;
	List *findings;
} Site;

/* The deploy that is being linted */
typedef struct Deploy
{
	Model *model;
	MemoryContext context; /* lasts until the deploy ends */
	Arena arena;		   /* in that context */
	const Migration *migration;
	const Step *step; /* NULL outside a check's "step" */
	Site *site;		  /* of that step, once current_site() has made it */
	List *sites;
	struct FindingTexts *texts; /* private to finding.c */
} Deploy;

typedef struct Finding
{
	RuleId rule;
	bool withdrawn; /* set this when a later statement excuses it */
	bool shown;		/* decided once the deploy has ended */
} Finding;

/*
 * The checks of one hazard, or of a part of it.  They see only files that are
 * linted, not those that are history.  Each deploy gives them a new zeroed
 * state.  Any function may be NULL.
 *
 * "step" runs in memory that is freed after the statement, and is also called
 * for statements that did not parse.  The others run in the deploy's memory.
 */
typedef struct Check
{
	Size state_size;
	void (*step)(Deploy *deploy, const Step *step, void *state);
	void (*end_file)(Deploy *deploy, void *state);
	void (*end_deploy)(Deploy *deploy, void *state);
	void (*begin_file)(Deploy *deploy, void *state);
} Check;

/*
 * finding.c.  A message is sentences, and a fix is SQL with any advice in
 * comments.  Both are copied, and the results last as the deploy does.
 */
extern Site *current_site(Deploy *deploy);
extern Site *site_at(Deploy *deploy, const Migration *migration, Place place);
extern Finding *report(Deploy *deploy, Site *site, RuleId rule, const char *fix,
					   const char *message, ...) pg_attribute_printf(5, 6);

#endif /* IDEMKEY_REPORT_CHECK_H */
