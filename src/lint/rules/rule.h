/*
 * rule.h
 *		What a rule sees, and how it reports.
 */
#ifndef IDEMKEY_RULE_H
#define IDEMKEY_RULE_H

#include "lib/stringinfo.h"

#include "lint/rules/table.h"
#include "lint/schema/arena.h"
#include "lint/schema/step.h"

/* A file that is being linted.  It lasts until its deploy ends. */
typedef struct Migration
{
	Script script;	   /* with the phase and recovery that options give */
	bool has_recovery; /* a down file or section, or a recovery comment */
	bool linted;	   /* false if it is only here for having been edited */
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
typedef struct Review
{
	Model *model;
	MemoryContext context; /* lasts until the deploy ends */
	Arena arena;		   /* in that context */
	const Migration *migration;
	const Step *step; /* NULL outside a check's "step" */
	Site *site;		  /* of that step, once review_site() has made it */
	List *sites;
	struct FindingTexts *texts; /* private to finding.c */
} Review;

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
	void (*step)(Review *review, const Step *step, void *state);
	void (*end_file)(Review *review, void *state);
	void (*end_deploy)(Review *review, void *state);
} Check;

/*
 * finding.c.  A message is sentences, and a fix is SQL with any advice in
 * comments.  Both are copied, and the results last as the deploy does.
 */
extern Site *review_site(Review *review);
extern Site *review_site_at(Review *review, const Migration *migration,
							Place place);
extern Finding *report(Review *review, Site *site, RuleId rule, const char *fix,
					   const char *message, ...) pg_attribute_printf(5, 6);

/*
 * fix.c.  A fix is one deploy, or several that each begin with a line
 * "-- deploy N: title".  Comments are safe whatever names they quote.
 */
typedef struct Fix
{
	StringInfoData text;
	int deploys;
} Fix;

extern Fix fix_begin(void);
extern void fix_deploy(Fix *fix, const char *title, ...)
	pg_attribute_printf(2, 3);
extern void fix_comment(Fix *fix, const char *format, ...)
	pg_attribute_printf(2, 3);
extern void fix_sql(Fix *fix, const char *format, ...)
	pg_attribute_printf(2, 3);
extern void fix_no_transaction(Fix *fix, const Script *script);
extern const char *dollar_quote(const char *body, const char *tag);
extern const char *join_strings(const List *strings, const char *separator);
extern void append_formatted(StringInfo text, const char *format,
							 va_list arguments) pg_attribute_printf(2, 0);

/* data_loss.c */
extern bool empties_table(const Step *step, const Change *change);

/* invalid.c */
extern void report_edited(Review *review, const Migration *migration);

/* phase.c */
extern Phase step_phase(const Model *model, const Step *step);

#endif /* IDEMKEY_RULE_H */
