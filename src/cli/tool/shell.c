/*
 * shell.c
 *		Running the user's command so that none of its processes outlives it.
 *
 * The shell's parent is a supervisor process of ours.  When the shell exits, or
 * the time is up, or we die, the supervisor kills the shell's process group.
 * On Linux it also inherits any daemon that has left that group, and kills it.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "lib/stringinfo.h"
#include "portability/instr_time.h"

#include "cli/base/message.h"
#include "cli/tool/shell.h"

#define OUTPUT_BYTES_KEPT 6000
#define SIGNALLED 128

static const int awaited_signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT,
									  SIGTERM};

/*
 * In a new process, start a session, reset signals, and exec "sh -c command".
 */
pg_noreturn static void
become_shell(const char *command)
{
	sigset_t none;

	/* Without a terminal, a prompt for a password fails instead of waiting. */
	setsid();
	for (int i = 0; i < lengthof(awaited_signals); i++)
		signal(awaited_signals[i], SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execl("/bin/sh", "sh", "-c", command, (char *) NULL);
	fprintf(stderr, "could not run the shell: %m\n");
	_exit(SHELL_CANNOT_RUN);
}

/* Kill one child of this process, and return false if it has none. */
static bool
kill_a_child(void)
{
	FILE *list = fopen("/proc/thread-self/children", "r");
	char first[16];
	pid_t child = 0;

	if (list == NULL)
		return false;
	if (fgets(first, sizeof(first), list) != NULL)
		child = (pid_t) strtol(first, NULL, 10);
	fclose(list);
	return child > 0 && kill(child, SIGKILL) == 0 &&
		   waitpid(child, NULL, 0) == child;
}

/*
 * Run the shell, kill all that it leaves running, and exit with its status.
 * All signals must be blocked.
 */
pg_noreturn static void
supervise(const char *command, pid_t parent)
{
	sigset_t awaited;
	int received = SIGCHLD;
	int status = 0;
	pid_t shell;

#ifdef __linux__
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
	if (getppid() != parent || (shell = fork()) < 0)
		_exit(SHELL_CANNOT_RUN);
	if (shell == 0)
		become_shell(command);

	sigemptyset(&awaited);
	for (int i = 0; i < lengthof(awaited_signals); i++)
		sigaddset(&awaited, awaited_signals[i]);
	while (received == SIGCHLD && waitpid(shell, &status, WNOHANG) != shell)
		sigwait(&awaited, &received);

	kill(-shell, SIGKILL);
	while (kill_a_child())
		continue;
	if (received != SIGCHLD)
		_exit(SIGNALLED + received);
	_exit(WIFEXITED(status) ? WEXITSTATUS(status)
							: SIGNALLED + WTERMSIG(status));
}

/* Append output, without NULs and CRs, and keep only the last bytes. */
static void
keep_end(StringInfo kept, const char *bytes, ssize_t length)
{
	for (ssize_t i = 0; i < length; i++)
	{
		if (bytes[i] != '\0' && bytes[i] != '\r')
			appendStringInfoChar(kept, bytes[i]);
	}
	if (kept->len > OUTPUT_BYTES_KEPT)
	{
		memmove(kept->data, kept->data + kept->len - OUTPUT_BYTES_KEPT,
				OUTPUT_BYTES_KEPT + 1);
		memcpy(kept->data, "...", 3);
		kept->len = OUTPUT_BYTES_KEPT;
	}
}

/* Read a pipe to its end.  Returns false if the time runs out first. */
static bool
read_output(int source, int seconds, StringInfo kept)
{
	struct pollfd readable = {source, POLLIN};
	instr_time start;
	instr_time spent;
	char buffer[8192];
	ssize_t length = 1;

	INSTR_TIME_SET_CURRENT(start);
	while (length > 0)
	{
		INSTR_TIME_SET_CURRENT(spent);
		INSTR_TIME_SUBTRACT(spent, start);
		if (INSTR_TIME_GET_DOUBLE(spent) >= seconds)
			return false;
		if (poll(&readable, 1, 100) > 0)
			keep_end(kept, buffer,
					 length = read(source, buffer, sizeof(buffer)));
	}
	return true;
}

ShellResult
shell_run(const char *command, int seconds, void (*prepare)(const void *arg),
		  const void *arg)
{
	ShellResult result = {0};
	pid_t parent = getpid();
	pid_t supervisor;
	int output[2];
	sigset_t all;
	sigset_t before;
	StringInfoData kept;

	fflush(NULL);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if (pipe(output) != 0 || (supervisor = fork()) < 0)
		fail("could not start the command of --run: %m");
	if (supervisor == 0)
	{
		dup2(open(DEVNULL, O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		dup2(output[1], STDERR_FILENO);
		close(output[0]);
		close(output[1]);
		prepare(arg);
		supervise(command, parent);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(output[1]);

	/* The supervisor holds the pipe open until it has killed everything. */
	initStringInfo(&kept);
	result.timed_out = !read_output(output[0], seconds, &kept);
	if (result.timed_out)
		kill(supervisor, SIGTERM);
	waitpid(supervisor, &result.status, 0);
	close(output[0]);
	result.status =
		WIFEXITED(result.status) ? WEXITSTATUS(result.status) : SIGNALLED;
	result.output = kept.data;
	return result;
}
