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
gaps_note(GapKind kind, const char *names, const char *warning)
{
	Gap *gap = pg_malloc(sizeof(Gap));

	*gap = (Gap){kind, names, warning};
	array_append(&gaps, gap);
	return true;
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
gaps_note_code(const MigrationFile *file)
{
	gaps_note(
		GAP_CODE, file->text ? file->text : read_text(file->path, file->name),
		psprintf("\"%s\" is not SQL, so what it does is left out", file->name));
}

void
gaps_report(void)
{
	for (int i = 0; i < gaps.count; i++)
	{
		const Gap *each = gaps.items[i];

		if (each->warning != NULL)
			warn("%s", each->warning);
	}
}
