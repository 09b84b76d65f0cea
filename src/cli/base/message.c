/*
 * message.c
 *		Errors, warnings and the exit status.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "common/string.h"
#include "lib/stringinfo.h"

#include "cli/base/array.h"
#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/progress.h"

#define MESSAGE_SIZE 8192

/* A warning names this many more subjects, and counts the rest. */
#define MOST_SUBJECTS 8

/* The warnings of one topic, which are printed as one */
typedef struct Topic
{
	const char *name;
	const char *first; /* the first warning, in full */
	Array subjects;
} Topic;

static bool finished;
static Array topics; /* those that are not yet printed */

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
note(const char *message)
{
	progress_clear();
	fprintf(stderr, "idemkey: %s\n", visible(message));
}

void
warn(const char *format, ...)
{
	static Array said;
	char message[MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	progress_clear();
	if (array_add_string(&said, pg_strdup(message)))
		pg_log_warning("%s", visible_lines(message));
}

void
warn_about(const char *name, const char *subject, const char *message)
{
	Topic *topic = NULL;

	for (int i = 0; i < topics.count; i++)
		if (strcmp(((Topic *) topics.items[i])->name, name) == 0)
			topic = topics.items[i];
	if (topic == NULL)
	{
		topic = pg_malloc(sizeof(Topic));
		*topic = (Topic){name, message};
		array_append(&topics, topic);
	}
	if (topic->subjects.count > MOST_SUBJECTS)
		array_append(&topic->subjects, subject);
	else
		array_add_string(&topic->subjects, subject);
}

void
warnings_flush(void)
{
	for (int i = 0; i < topics.count; i++)
	{
		const Topic *topic = topics.items[i];
		int others = topic->subjects.count - 1;
		StringInfoData rest;

		initStringInfo(&rest);
		for (int n = 1; n <= Min(others, MOST_SUBJECTS); n++)
			appendStringInfo(&rest, "%s%s",
							 n == 1 ? "\nThe same goes for " : ", ",
							 (char *) topic->subjects.items[n]);
		if (others > MOST_SUBJECTS)
			appendStringInfo(&rest, " and %d more", others - MOST_SUBJECTS);
		warn("%s%s%s", topic->first, rest.data, others > 0 ? "." : "");
	}
	topics.count = 0;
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
	warnings_flush();
	progress_clear();
	pg_log_error("%s", visible_lines(message));
	exit(EXIT_TROUBLE);
}

/* Exit with a status, or fail if standard output could not be written. */
void
finish(int status)
{
	warnings_flush();
	if (fflush(stdout) != 0 || ferror(stdout))
		fail("could not write to standard output: %m");
	finished = true;
	exit(status);
}
