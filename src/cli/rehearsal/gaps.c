/*
 * gaps.c
 *		The ways in which the stage is known to differ from a real database.
 */
#include "postgres_fe.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/rehearsal/gaps.h"

Array gaps;

bool
gaps_note_aloud(GapKind kind, const char *names, const char *subject,
				const char *warning)
{
	Gap *gap = pg_malloc(sizeof(Gap));

	*gap = (Gap){kind, names, subject, warning};
	array_append(&gaps, gap);
	return true;
}

bool
gaps_note(GapKind kind, const char *names)
{
	return gaps_note_aloud(kind, names, NULL, NULL);
}

bool
gaps_note_stand_in(GapKind kind, const char *names, const char *subject)
{
	return gaps_note_aloud(
		kind, names, subject,
		psprintf("a stand-in %swas used for %s",
				 kind == GAP_TYPE ? "that takes any text " : "", subject));
}

bool
gaps_have(GapKind kind, const char *names)
{
	for (int i = 0; i < gaps.count; i++)
	{
		const Gap *each = gaps.items[i];

		if (each->kind == kind &&
			(names == NULL || strcmp(each->names, names) == 0))
			return true;
	}
	return false;
}

void
gaps_note_code(MigrationFile *file)
{
	gaps_note_aloud(
		GAP_CODE, file_text(file), file->name,
		psprintf("\"%s\" is not SQL, so what it does is left out", file->name));
}

void
gaps_report(void)
{
	for (int i = 0; i < gaps.count; i++)
	{
		const Gap *each = gaps.items[i];

		if (each->warning != NULL)
			warn_about(psprintf("gap %d", Max(each->kind, GAP_SCHEMA)),
					   each->subject, each->warning);
	}
}
