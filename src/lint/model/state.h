/*
 * state.h
 *		The fields of a Model.  Only code that builds the model needs them.
 */
#ifndef IDEMKEY_MODEL_STATE_H
#define IDEMKEY_MODEL_STATE_H

#include "lint/model/arena.h"
#include "lint/model/map.h"
#include "lint/model/step.h"

/* The settings that decide what a statement means or costs */
typedef struct Settings
{
	List *search_path;	   /* schema names, as C strings */
	const char *time_zone; /* NULL unless the script has set it */
	bool lock_timeout;
	bool replica_role;

	/* Where each was set, unless that was back to its default; else line 0 */
	Place places[LEAK_COUNT];
} Settings;

struct Model
{
	MemoryContext context;
	Arena arena;
	Map *names;
	int deploy;
	List *triggers;

	LintSession session;
	const Script *script; /* the deploy's latest file, or NULL */
	bool starts_empty;	  /* does that file start from an empty database? */
	List *default_path;
	Settings settings;
	Settings lasting; /* the settings once the transaction ends */
	const LeakedSetting *leaks[LEAK_COUNT]; /* of earlier files, or NULL */
	bool uses_path;		   /* has the step found a name by the search path? */
	bool has_hidden_table; /* has an earlier file hidden the version table? */
	bool ended;			   /* did the last step end its transaction? */
	bool in_lone_do;	   /* was it part of a DO outside a block? */
	bool block_scanned;	   /* has the current DO block read a whole table? */
	Step *step;			   /* the step of the statement being applied */
};

#endif /* IDEMKEY_MODEL_STATE_H */
