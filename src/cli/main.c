/*
 * main.c
 *		The idemkey command.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/base/message.h"
#include "cli/commands.h"
#include "cli/scratch/installation.h"
#include "cli/usage.h"

static bool
is_one_of(const char *word, const char *a, const char *b)
{
	return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

/* Reset inherited settings that would break our child processes. */
static void
normalize_process(void)
{
	signal(SIGCHLD, SIG_DFL);

	/*
	 * Open any closed standard stream, so that no socket gets its descriptor.
	 */
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
	{
		if (fcntl(stream, F_GETFD) < 0 && open(DEVNULL, O_RDWR) < 0)
			fail("could not open \"%s\": %m", DEVNULL);
	}
}

int
main(int argc, char **argv)
{
	messages_begin(argv[0]);
	normalize_process();
	installation_remember_program(argv[0]);

	if (argc < 2)
		fail("no command was given\n" TRY_HELP);
	if (is_one_of(argv[1], "--help", "help") || is_one_of(argv[1], "-h", "-?"))
		show_help();
	if (is_one_of(argv[1], "--version", "-V"))
		show_version();
	if (strcmp(argv[1], "check") == 0)
		finish(check_main(argc - 1, argv + 1));
	if (strcmp(argv[1], "lint") == 0)
		finish(lint_main(argc - 1, argv + 1));
	if (strcmp(argv[1], "rehearse") == 0)
		finish(rehearse_main(argc - 1, argv + 1));
	if (strcmp(argv[1], "snapshot") == 0)
		finish(snapshot_main(argc - 1, argv + 1));
	if (strcmp(argv[1], "explain") == 0)
		finish(explain_main(argc - 1, argv + 1));
	fail("unrecognized command \"%s\"\n" TRY_HELP, argv[1]);
}
