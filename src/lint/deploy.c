/*
 * deploy.c
 *		The loop: apply each statement to the model, and show it to each check.
 *
 * Memory comes in three lifetimes.  The model lasts for the run; scripts,
 * findings and the checks' states for a deploy; and a statement and its step
 * only until script_read() moves on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/deploy.h"
#include "lint/rules/checks.h"

/* With the copies of its text, this keeps a file of 50 MB under 1 GB. */
#define MAX_MEMORY_MB 700

static const Check *const checks[] = {
#define CHECK(name) &name##_check,
#include "lint/rules/checks.def"
#undef CHECK
};

typedef struct Deploy
{
	Review review;
	MemoryContext run;
	void *states[lengthof(checks)];
	int line; /* of the statement in hand, or 0 */
} Deploy;

static void
file_context(void *arg)
{
	const Deploy *deploy = arg;
	const char *name = deploy->review.migration->script.name;
	const char *file = name ? psprintf("file \"%s\"", name) : "the script";

	if (deploy->line > 0)
		errcontext("while linting line %d of %s", deploy->line, file);
	else
		errcontext("while linting %s", file);
}

static void
run_checks(Deploy *deploy, const Step *step)
{
	Review *review = &deploy->review;

	review->step = step;
	for (int i = 0; i < lengthof(checks); i++)
	{
		if (checks[i]->step != NULL)
			checks[i]->step(review, step, deploy->states[i]);
	}
	review->step = NULL;
	review->site = NULL;
}

static void
check_memory(MemoryContext run)
{
	if (MemoryContextMemAllocated(run, true) >
		(Size) MAX_MEMORY_MB * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many objects or findings for %d MB of memory",
					   MAX_MEMORY_MB),
				errhint("Lint fewer schemas or files in one run."));
}

static void
visit_statement(const SourceStatement *source, void *arg)
{
	Deploy *deploy = arg;
	const Step *step;

	CHECK_FOR_INTERRUPTS();
	deploy->line = source->place.line;
	check_memory(deploy->run);
	step = step_apply(deploy->review.model, source);
	if (deploy->review.migration->linted)
		run_checks(deploy, step);
	deploy->line = 0;
}

static void
end_file(Deploy *deploy)
{
	for (int i = 0; i < lengthof(checks); i++)
	{
		if (checks[i]->end_file != NULL)
			checks[i]->end_file(&deploy->review, deploy->states[i]);
	}
}

static void
end_deploy(Deploy *deploy)
{
	for (int i = 0; i < lengthof(checks); i++)
	{
		if (checks[i]->end_deploy != NULL)
			checks[i]->end_deploy(&deploy->review, deploy->states[i]);
	}
}

static Migration *
read_file(Deploy *deploy, const LintFile *file, const Options *options)
{
	ErrorContextCallback context = {error_context_stack, file_context, deploy};
	Migration *migration = palloc0(sizeof(Migration));
	Script *script = &migration->script;

	script->name = file->name;
	deploy->review.migration = migration;
	error_context_stack = &context;

	file_open(file, options, script, &migration->ignored);
	migration->position = file->position;
	migration->linted = file->role == FILE_LINT;
	migration->has_recovery =
		file->has_down_file || script->has_down || script->recovery != NULL;

	if (file->edited)
		report_edited(&deploy->review, migration);
	if (file->role != FILE_DOWN)
	{
		session_begin(deploy->review.model, script);
		script_read(script, visit_statement, deploy);
	}
	if (migration->linted)
		end_file(deploy);

	error_context_stack = context.previous;
	return migration;
}

static void
lint_deploy(MemoryContext run, Model *model, const List *files,
			const Options *options, FindingVisitor visit, void *arg)
{
	Deploy deploy = {.review = {.model = model,
								.context = CurrentMemoryContext,
								.arena = {CurrentMemoryContext}},
					 .run = run};
	List *migrations = NIL;
	ListCell *cell;

	for (int i = 0; i < lengthof(checks); i++)
		deploy.states[i] = palloc0(checks[i]->state_size);
	findings_begin(&deploy.review);

	foreach (cell, files)
		migrations =
			lappend(migrations, read_file(&deploy, lfirst(cell), options));
	end_deploy(&deploy);

	findings_sift(&deploy.review, migrations, options->excluded);
	findings_end(&deploy.review, visit, arg);
}

/* Visit every finding, in the order of the files and then by place. */
void
lint_deploys(const List *deploys, const Options *options, FindingVisitor visit,
			 void *arg)
{
	MemoryContext run = AllocSetContextCreate(
		CurrentMemoryContext, "lint model", ALLOCSET_DEFAULT_SIZES);
	MemoryContext deploy =
		AllocSetContextCreate(run, "lint deploy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(run);
	Model *model = model_create();
	ListCell *cell;

	MemoryContextSwitchTo(deploy);
	foreach (cell, deploys)
	{
		CHECK_FOR_INTERRUPTS();
		model_begin_deploy(model);
		lint_deploy(run, model, lfirst(cell), options, visit, arg);
		MemoryContextReset(deploy);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(run);
}
