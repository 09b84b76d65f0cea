/*
 * message.c
 *		Errors, warnings and the exit status.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "common/string.h"

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/progress.h"

#define MESSAGE_SIZE 8192

static bool finished;

/*
 * atexit callback.  PostgreSQL's frontend libraries exit with status 1 when out
 * of memory, but for us 1 means that there are findings.  So any exit that does
 * not go through finish() gets status 2.
 */
static void
exit_unless_finished(void)
{
	if (!finished)
		_exit(EXIT_TROUBLE);
}

/* Set up logging and the exit status.  Call this before any other function. */
void
messages_begin(const char *argv0)
{
	pg_logging_init(argv0);
	atexit(exit_unless_finished);
}

void
warn(const char *format, ...)
{
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	progress_clear();
	pg_log_warning("%s", visible_lines(message));
}

void
fail(const char *format, ...)
{
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	pg_strip_crlf(message);
	progress_clear();
	pg_log_error("%s", visible_lines(message));
	exit(EXIT_TROUBLE);
}

/* Exit with a status, or fail if standard output could not be written. */
void
finish(int status)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		fail("could not write to standard output: %m");
	finished = true;
	exit(status);
}
