/*
 * deploy.c
 *		The linter's main loop: apply each statement to the model, and pass the
 *		resulting Step to each detector.
 *
 * Memory has three lifetimes.  The model lasts for the whole run.  Scripts,
 * findings and the detectors' states last for a deploy.  A statement and its
 * Step last only until script_read() moves on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lint/catalog/catalog.h"
#include "lint/ddl/apply.h"
#include "lint/ddl/leaks.h"
#include "lint/ddl/session.h"
#include "lint/engine/deploy.h"
#include "lint/engine/files.h"
#include "lint/engine/observed.h"
#include "lint/engine/suppress.h"
#include "lint/rules/detectors.h"

/*
 * Limit on the model and findings.  It keeps a process that lints a 50 MB file,
 * including the copies of the text, under 1 GB.
 */
#define MAX_MEMORY_MB 700

static const Detector *const detectors[] = {
#define DETECTOR(name) &name##_detector,
#include "lint/rules/detectors.def"
#undef DETECTOR
};

typedef struct DeployLoop
{
	Deploy deploy;
	Migration *file; /* deploy.migration, which we may change */
	MemoryContext run;
	void *states[lengthof(detectors)];
	int line; /* line of the current statement, or 0 */
} DeployLoop;

/* An error context callback, which names the file and the line. */
static void
file_context(void *arg)
{
	const DeployLoop *loop = arg;
	const char *name = loop->deploy.migration->script.name;
	const char *file = name ? psprintf("file \"%s\"", name) : "the script";

	if (loop->line > 0)
		errcontext("while linting line %d of %s", loop->line, file);
	else
		errcontext("while linting %s", file);
}

/*
 * Call one hook of every detector, adding the detector's state as the last
 * argument.
 */
#define CALL_DETECTORS(loop, hook, ...)                                        \
	for (int i = 0; i < lengthof(detectors); i++)                              \
		if (detectors[i]->hook != NULL)                                        \
	detectors[i]->hook(__VA_ARGS__, (loop)->states[i])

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

/* Apply one statement to the model, and show its Step to each detector. */
static void
visit_statement(const SourceStatement *source, void *arg)
{
	DeployLoop *loop = arg;
	const Step *step;

	CHECK_FOR_INTERRUPTS();
	loop->line = source->place.line;
	check_memory(loop->run);
	step = step_apply(loop->deploy.model, source);
	if (loop->deploy.migration->linted)
	{
		loop->deploy.step = step;
		if (source->first_line > 0)
			loop->deploy.statement_line = source->first_line;
		CALL_DETECTORS(loop, step, &loop->deploy, step);

		ignores_excuse(loop->file, step);

		/* An observation may point at any statement. */
		if (loop->file->observed != NIL && source->first_line > 0)
			current_site(&loop->deploy);
		loop->deploy.step = NULL;
		loop->deploy.site = NULL;
	}
	loop->line = 0;
}

/*
 * Is this the file that builds the schema in an empty database?  A folder may
 * hold only the later migrations, so it must also create a table.
 */
static bool
starts_history(const LintFile *file, const Script *script)
{
	return script->creates_table &&
		   (file->path.version != NULL || file->is_recorded) &&
		   (file->position == 0 || file->path.role == PATH_BASELINE);
}

/*
 * Read one file of the deploy into the model, and lint it if its role says so.
 */
static Migration *
read_file(DeployLoop *loop, const LintFile *file, const Options *options)
{
	ErrorContextCallback context = {error_context_stack, file_context, loop};
	Migration *migration = palloc0(sizeof(Migration));
	Script *script = &migration->script;

	script->name = file->name;
	loop->deploy.migration = loop->file = migration;
	error_context_stack = &context;

	file_open(file, options, script, &migration->ignored);
	migration->position = file->position;
	migration->linted = file->role == FILE_LINT;
	migration->is_down = file->role == FILE_DOWN;
	migration->has_recovery =
		file->has_down_file || script->recovery != NULL ||
		(migration->linted && script_can_undo(script, false));
	migration->edited = file->edited;
	migration->newer = file->newer;
	migration->allowances = file->allowances;
	migration->is_unseen = file->is_unseen;
	migration->was_run = file->was_run;
	migration->observed = file->observed;

	CALL_DETECTORS(loop, begin_file, &loop->deploy);
	if (file->role != FILE_DOWN)
	{
		session_begin(loop->deploy.model, script, starts_history(file, script));
		script_read(script, visit_statement, loop);
	}
	if (migration->linted)
		CALL_DETECTORS(loop, end_file, &loop->deploy);
	if (file->role != FILE_DOWN && file->path.role != PATH_OTHER)
		leaks_end_file(loop->deploy.model);

	error_context_stack = context.previous;
	return migration;
}

static void
lint_deploy(MemoryContext run, Model *model, const List *files,
			const Options *options, FindingVisitor visit, void *arg)
{
	DeployLoop loop = {.deploy = {.model = model,
								  .context = CurrentMemoryContext,
								  .arena = {CurrentMemoryContext},
								  .small = &options->small},
					   .run = run};
	List *migrations = NIL;

	for (int i = 0; i < lengthof(detectors); i++)
		loop.states[i] = palloc0(detectors[i]->state_size);
	findings_begin(&loop.deploy);

	foreach_ptr (LintFile, file, files)
		migrations = lappend(migrations, read_file(&loop, file, options));
	CALL_DETECTORS(&loop, end_deploy, &loop.deploy);
	foreach_ptr (const Migration, migration, migrations)
		observed_report(&loop.deploy, migration);

	findings_suppress(&loop.deploy, migrations, options->excluded);
	findings_end(&loop.deploy, options->severities, visit, arg);
}

/* Lint the deploys in order, and call visit() for each finding. */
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

	catalog_read(model);
	MemoryContextSwitchTo(deploy);
	foreach_ptr (List, files, deploys)
	{
		CHECK_FOR_INTERRUPTS();
		model_begin_deploy(model);
		lint_deploy(run, model, files, options, visit, arg);
		MemoryContextReset(deploy);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(run);
}
