/*
 * program.c
 *		Running another program for its output.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/message.h"
#include "cli/base/program.h"

extern char **environ; /* NOLINT(readability-redundant-declaration) */

/* Start a program that writes to two descriptors, and close our copies. */
static pid_t
spawn(const char *const *argv, int output, int errors)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, DEVNULL, O_RDONLY,
									 0);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	errno = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *) argv,
						 environ);
	if (errno != 0)
		fail("could not run \"%s\": %m", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(output);
	close(errors);
	return pid;
}

/*
 * Read from a pipe if poll() marked it.  At its end, close it and set fd to -1.
 */
static void
read_if_ready(struct pollfd *source, StringInfo into)
{
	char buffer[65536];
	ssize_t length;

	if (source->revents == 0)
		return;
	length = read(source->fd, buffer, sizeof(buffer));
	if (length > 0)
		appendBinaryStringInfo(into, buffer, length);
	else
	{
		close(source->fd);
		source->fd = -1;
	}
}

ProgramOutput
program_output(const char *const *argv)
{
	ProgramOutput result;
	int output[2];
	int errors[2];
	struct pollfd sources[2];
	pid_t pid;
	int status;

	if (pipe(output) != 0 || pipe(errors) != 0)
		fail("could not create a pipe: %m");
	pid = spawn(argv, output[1], errors[1]);

	initStringInfo(&result.text);
	initStringInfo(&result.errors);
	sources[0] = (struct pollfd){.fd = output[0], .events = POLLIN};
	sources[1] = (struct pollfd){.fd = errors[0], .events = POLLIN};
	while (sources[0].fd >= 0 || sources[1].fd >= 0)
	{
		if (poll(sources, lengthof(sources), -1) < 0)
			fail("could not read from \"%s\": %m", argv[0]);
		read_if_ready(&sources[0], &result.text);
		read_if_ready(&sources[1], &result.errors);
	}
	result.succeeded = waitpid(pid, &status, 0) == pid && status == 0;
	return result;
}
