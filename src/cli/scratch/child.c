/*
 * child.c
 *		A process that runs as the server's user, and never outlives us.
 *
 * If we exit, or get a signal that can be caught, we stop the child and wait
 * for it.  If we are killed outright, Linux stops it for us.  Either way it
 * gets SIGQUIT, which both initdb and the postmaster take as "stop now".
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "cli/base/message.h"
#include "cli/scratch/child.h"

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};

static volatile pid_t child;

/*
 * If we are root, which PostgreSQL refuses to run as, return the user to run it
 * as.  Otherwise return NULL.
 */
static const struct passwd *
server_user(void)
{
	const struct passwd *user;

	if (geteuid() != 0)
		return NULL;
	if ((user = getpwnam("nobody")) == NULL)
		fail("there is no user \"nobody\" to run the scratch server as\n"
			 "Run idemkey as a user other than root, or use --db.");
	return user;
}

void
child_give_directory(const char *path)
{
	const struct passwd *user = server_user();

	if (user && lchown(path, user->pw_uid, user->pw_gid) != 0)
		fail("could not give \"%s\" to user \"nobody\": %m", path);
}

/* Stop the child and wait for it.  This is safe in a signal handler. */
static void
stop_child(void)
{
	if (child == 0)
		return;

	/* The child may not have called setsid() yet. */
	if (kill(-child, SIGQUIT) != 0)
		kill(child, SIGQUIT);
	waitpid(child, NULL, 0);
	child = 0;
}

/* Signal handler: stop the child, and then die of the same signal. */
static void
stop_child_and_die(int signal_number)
{
	stop_child();
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

/* Arrange to stop the child when we exit or get a fatal signal. */
static void
trap_exits(void)
{
	static bool trapped;
	struct sigaction action = {.sa_handler = stop_child_and_die};

	if (!trapped)
		atexit(stop_child);
	trapped = true;

	sigfillset(&action.sa_mask);
	for (int i = 0; i < lengthof(fatal_signals); i++)
	{
		struct sigaction before;

		/* Respect nohup. */
		sigaction(fatal_signals[i], &action, &before);
		if (fatal_signals[i] == SIGHUP && before.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &before, NULL);
	}
}

/* In the child, exit with "could not <what>" unless "done". */
static void
require(bool done, const char *what)
{
	if (done)
		return;
	fprintf(stderr, "could not %s: %m\n", what);
	_exit(EXIT_FAILURE);
}

/*
 * After fork(): redirect output, start a session, become "user" if that is not
 * NULL, and arrange to die with the parent.
 */
static void
become_child(pid_t parent, const struct passwd *user, int output)
{
	struct rlimit none = {0, 0};
	sigset_t no_signals;

	require(dup2(output, STDERR_FILENO) >= 0 &&
				dup2(output, STDOUT_FILENO) >= 0 &&
				dup2(open(DEVNULL, O_RDONLY), STDIN_FILENO) >= 0,
			"redirect output");
	require(setsid() >= 0 && chdir("/") == 0, "leave the session");

	/* SIGQUIT would dump core if it came before the program's own handler. */
	require(setrlimit(RLIMIT_CORE, &none) == 0, "turn off core dumps");
	require(user == NULL ||
				(setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 &&
				 setuid(user->pw_uid) == 0),
			"become user \"nobody\"");

	/* Changing user clears the parent-death signal, so set it afterwards. */
#ifdef __linux__
	require(prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0, "follow the parent");
#endif
	if (getppid() != parent)
		_exit(EXIT_FAILURE);

	for (int i = 0; i < lengthof(fatal_signals); i++)
		signal(fatal_signals[i], SIG_DFL);
	sigemptyset(&no_signals);
	sigprocmask(SIG_SETMASK, &no_signals, NULL);
}

bool
child_fork(int output)
{
	const struct passwd *user = server_user();
	pid_t parent = getpid();
	pid_t pid;
	sigset_t all;
	sigset_t before;

	Assert(child == 0);
	trap_exits();
	fflush(NULL);

	/* Block signals until "child" is set, so that a handler can stop it. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if ((pid = fork()) < 0)
		fail("could not fork: %m");
	if (pid == 0)
	{
		become_child(parent, user, output);
		return true;
	}
	child = pid;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return false;
}

/* In the child, exec a program in UTC and the C locale.  Does not return. */
void
child_execute(const char *const *argv)
{
	/* Setting TZ saves initdb from searching through all the time zones. */
	setenv("TZ", "UTC", true);
	setenv("LC_ALL", "C", true);
	execv(argv[0], (char *const *) argv);
	fprintf(stderr, "could not run \"%s\": %m\n", argv[0]);
	_exit(EXIT_FAILURE);
}

bool
child_is_running(void)
{
	if (child != 0 && waitpid(child, NULL, WNOHANG) != 0)
		child = 0;
	return child != 0;
}

void
child_signal(int signal_number)
{
	if (child != 0)
		kill(child, signal_number);
}

bool
child_wait(void)
{
	int status;
	bool succeeded =
		child != 0 && waitpid(child, &status, 0) > 0 && status == 0;

	child = 0;
	return succeeded;
}
