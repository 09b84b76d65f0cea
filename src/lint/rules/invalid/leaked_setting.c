/*
 * leaked_setting.c
 *		leaked-setting: a setting that outlives its file, and so reaches the
 *		runner's own statements or a later file.
 */
#include "postgres.h"

#include "lint/ddl/leaks.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

/* What each setting does to a statement of a later file */
static const char *const effects[LEAK_COUNT] = {
	[LEAK_PATH] = "looks for its names in other schemas",
	[LEAK_ROLE] = "gives its object another owner",
	[LEAK_REPLICA] = "skips triggers and foreign keys",
};

/*
 * Keep the site of a statement that sets something, and report the first one
 * that depends on what an earlier file has set.
 */
static void
check_step(Deploy *deploy, const Step *step, void *state)
{
	const LeakedSetting *leak = step->leak;

	if (leaks_step_sets(deploy->model))
		*(List **) state =
			memo_append(deploy, *(List **) state, current_site(deploy));
	if (leak == NULL)
		return;
	report(
		deploy, current_site(deploy), RULE_LEAKED_SETTING,
		psprintf("-- Begin this file with:\n-- |   RESET %s;",
				 leak_names[leak->kind]),
		"Line %d of %s sets %s, and %s keeps its session. When both files run together, as in a new database, this statement %s.",
		leak->line, leak->file ? leak->file : "an earlier file",
		leak_names[leak->kind], deploy->migration->script.runner->name,
		effects[leak->kind]);
}

/* Return the kept site that has this place. */
static Site *
site_among(const List *sites, Place place)
{
	foreach_ptr (Site, site, sites)
		if (site->place.line == place.line &&
			site->place.column == place.column)
			return site;
	elog(ERROR, "no statement at line %d has set anything", place.line);
}

/* Report what a file leaves set. */
static void
check_end(Deploy *deploy, void *state)
{
	const Runner *runner = deploy->migration->script.runner;
	List **sites = state;
	bool is_certain = false;
	Place hidden = leaks_hidden_table(deploy->model, &is_certain);

	for (Leak leak = 0; leak < LEAK_COUNT; leak++)
	{
		const char *fix = psprintf("-- End this file with:\n-- |   RESET %s;",
								   leak_names[leak]);
		Place place = leaks_place(deploy->model, leak);

		if (leak == LEAK_PATH && hidden.line > 0)
			report(
				deploy, site_among(*sites, hidden), RULE_LEAKED_SETTING, fix,
				"This search path is still set when %s notes the file in %s, so it does not find that table, and the migration fails.",
				runner->name, runner->unqualified_table)
				->is_doubtful = !is_certain;
		else if (place.line > 0)
			report(
				deploy, site_among(*sites, place), RULE_LEAKED_SETTING, fix,
				"%s keeps its session, so this %s also holds for the files that run after this one.",
				runner->name, leak_names[leak])
				->is_minor = true;
	}
	*sites = NIL;
}

const Detector leaked_setting_detector = {
	.state_size = sizeof(List *), .step = check_step, .end_file = check_end};
