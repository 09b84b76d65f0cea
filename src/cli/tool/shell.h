/*
 * shell.h
 *		Running the user's command so that none of its processes outlives it.
 */
#ifndef IDEMKEY_CLI_SHELL_H
#define IDEMKEY_CLI_SHELL_H

/* The status of a command that was not found */
#define SHELL_CANNOT_RUN 127

typedef struct ShellResult
{
	bool timed_out;
	int status;			/* as the shell's $? would have it */
	const char *output; /* the end of its standard output and error */
} ShellResult;

/*
 * Run a command line.  prepare() is called in the new process, before the shell
 * starts.
 */
extern ShellResult shell_run(const char *command, int seconds,
							 void (*prepare)(const void *arg), const void *arg);

#endif /* IDEMKEY_CLI_SHELL_H */
