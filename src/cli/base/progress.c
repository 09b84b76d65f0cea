/*
 * progress.c
 *		A line on the terminal that says what is being done.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/escape.h"
#include "cli/base/progress.h"

#define ERASE_LINE "\r\033[K"

/* We turn off line wrap, because a line that wrapped could not be erased. */
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

static bool shown;

/* Show "[number/count] doing file", if standard error is a terminal. */
void
progress_show(int number, int count, const char *doing, const char *file)
{
	const char *terminal = getenv("TERM");
	char *name;

	if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
		return;
	name = visible(file);
	fprintf(stderr, ERASE_LINE NO_WRAP "[%d/%d] %-5s %s" WRAP, number, count,
			doing, name);
	pg_free(name);
	shown = true;
}

void
progress_clear(void)
{
	if (shown)
		fputs(ERASE_LINE, stderr);
	shown = false;
}
