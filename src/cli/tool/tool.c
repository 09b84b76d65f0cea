/*
 * tool.c
 *		--run: learning a history by watching the user's migration tool.
 *
 * The tool runs on a copy of the scratch cluster, which we then discard.  We
 * read its transcript through the cached cluster, which no migration has
 * changed.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/base/progress.h"
#include "cli/base/query.h"
#include "cli/linter.h"
#include "cli/rehearsal/copies.h"
#include "cli/rehearsal/series.h"
#include "cli/rehearsal/stage.h"
#include "cli/scratch/cache.h"
#include "cli/scratch/server.h"
#include "cli/tool/bookkeeping.h"
#include "cli/tool/cut.h"
#include "cli/tool/endpoint.h"
#include "cli/tool/shell.h"
#include "cli/tool/tool.h"
#include "cli/tool/unseen.h"

typedef struct ToolRun
{
	const Flags *options;
	Endpoint endpoint;
	ShellResult result;
	const char *refused; /* addresses that the fence refused, or NULL */
} ToolRun;

/*
 * In the tool's process: close our files, restore the user's umask, export the
 * scratch server's address, block any other address, and enter the run folder.
 */
static void
prepare_process(const void *arg)
{
	const ToolRun *run = arg;
	const char *folder = run->options->run_folder;
	ScratchAddress allowed = scratch_address();

	close(scratch_slot()->lock);
	close(scratch_slot()->log);
	umask(callers_umask);
	endpoint_export(&run->endpoint);
	if (!run->options->allow_network)
		network_fence(FENCED_TOOL, &allowed);
	if (folder != NULL && chdir(folder) != 0)
	{
		fprintf(stderr, "could not enter \"%s\": %m\n", folder);
		_exit(EXIT_FAILURE);
	}
}

/* Disconnect, stop the scratch server, and discard its copies. */
static void
release_server(PGconn *connection)
{
	PQfinish(connection);
	scratch_halt(SIGINT);
	copies_end();
	scratch_stop();
}

/*
 * Fail, and quote the tool's output.  "hint" is empty or ends with a newline.
 */
pg_noreturn static void
fail_with_output(const ToolRun *run, const char *problem, const char *hint)
{
	const char *output = run->result.output;

	fail("the command of --run %s\n%s%s%s", problem, hint,
		 *output != '\0' ? "Its output:\n" : "It had no output.", output);
}

/*
 * Fail if the tool timed out, failed or never connected.  Also warn of any
 * connection that the fence refused.
 */
static void
check_result(const ToolRun *run, bool has_connected)
{
	const char *problem = NULL;
	const char *hint = "";

	if (run->result.timed_out)
		problem = psprintf(
			"was still running at the time limit of %d s, which --timeout sets",
			run->options->run_timeout);
	else if (run->result.status != 0)
		problem = psprintf("failed with exit status %d", run->result.status);

	if (!has_connected && run->result.status != SHELL_CANNOT_RUN)
	{
		problem = psprintf("%s%snever connected to the scratch server",
						   problem ? problem : "", problem ? ", and " : "");
		hint =
			run->options->allow_network
				? "It may have used its own database setting, and migrated that database. Make it read DATABASE_URL.\n"
				: "It may have used its own database setting. Make it read DATABASE_URL.\n";
	}
	if (run->refused != NULL)
		warn(
			"the command of --run, or a migration, was not allowed to connect to %s; "
			"--allow-network would let it reach that server, and change it",
			run->refused);
	if (problem != NULL)
		fail_with_output(run, problem, hint);
}

/*
 * Fail if we cannot block the tool's other connections, unless the user allows
 * them.  A tool with a database setting of its own would migrate that database.
 */
static void
require_fence(const Flags *options)
{
	const char *obstacle = options->allow_network ? NULL : network_prepare();

	if (obstacle != NULL)
		fail(
			"idemkey cannot keep the command of --run from other servers, since %s\n"
			"Make sure that the command takes its database from DATABASE_URL, and pass --allow-network.",
			obstacle);
}

/* List the files of all the histories, and clear each one's "change". */
static Array
all_files(const Array *histories)
{
	Array files = {0};

	for (int i = 0; i < histories->count; i++)
	{
		const History *history = histories->items[i];

		for (int n = 0; n < history->files.count; n++)
		{
			MigrationFile *file = history->files.items[n];

			file->change = NULL;
			array_append(&files, file);
		}
	}
	return files;
}

/*
 * Read the files that the version table names, and clear is_code in all files.
 */
static void
read_noted_files(const Array *files)
{
	for (int i = 0; i < files->count; i++)
	{
		MigrationFile *file = files->items[i];

		file->layout.is_code = false;
		if (file->change != NULL)
			file->text = read_text(file->path, file->name);
	}
}

/*
 * Did the tool only mark migrations as applied?  We need more than one to say
 * so, since a single migration that creates the version table may have been
 * taken for the set-up.
 */
static bool
is_faked(const Transcript *transcript)
{
	int files = 0;

	for (int i = transcript->setup; i < transcript->statements.count; i++)
	{
		const ToolStatement *statement = transcript->statements.items[i];

		if (is_work(statement))
			return false;
		files += statement->notes_new_file;
	}
	return files > 1;
}

Array
tool_record(const Flags *options, const Array *candidates, const Past *past)
{
	History *history = pg_malloc0(sizeof(History));
	Array files = all_files(candidates);
	Array histories = {0};
	ToolRun run = {options};
	Transcript transcript;
	PGconn *connection;

	if (files.count == 0)
		fail("found no file for the command of --run to apply");
	require_fence(options);
	connection = stage_open(options);
	linter_check_options(connection, options);
	stage_with_schema(connection, options, past);

	progress_show(1, 1, "run", options->run);
	run.endpoint = endpoint_open();
	pg_free(network_take_refused());
	run.result =
		shell_run(options->run, options->run_timeout, prepare_process, &run);
	run.refused = network_take_refused();
	scratch_halt(SIGQUIT);
	progress_clear();

	scratch_launch(scratch_slot()->data);
	connection = scratch_connect("postgres", NULL);
	check_result(&run, transcript_exists(connection, run.endpoint.data));
	transcript =
		transcript_read(connection, run.endpoint.data, &files, past->snapshot);
	release_server(connection);

	history->is_recorded = true;
	array_append(&histories, history);
	if (transcript.version_table == NULL && past->snapshot != NULL)
	{
		warn(
			"the command of --run applied none of the given files, so \"%s\" is taken to have them all",
			past->snapshot->file->name);
		return histories;
	}
	if (transcript.version_table == NULL)
		fail_with_output(
			&run, "noted none of the given files in any table",
			"Give the folders that it takes its migrations from.\n");
	read_noted_files(&files);
	bookkeeping_mark(&transcript);
	if (is_faked(&transcript))
		fail_with_output(&run, "noted migrations as applied, but ran none", "");
	history->files = cut_transcript(&transcript);
	unseen_account_for(&history->files, &files, past->snapshot != NULL);
	return histories;
}
