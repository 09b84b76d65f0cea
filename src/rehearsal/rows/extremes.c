/*
 * extremes.c
 *		Hints for the rows on which a computation shows its faults.
 *
 * A row that only just meets "n > 100" no longer does after "n = n - 5", and a
 * small number is 0 after one division.  A second run would then change
 * nothing, though it would change most real rows.  So such a statement also
 * gets a row with room for two steps.
 */
#include "postgres.h"

#include <math.h>

#include "rehearsal/rows/extremes.h"

/* The longest text that we ask for */
#define MOST_LENGTH 1000

/* Are two hints about the same column, and the same part of it? */
static bool
share_subject(const Hint *a, const Hint *b)
{
	return strcmp(a->column, b->column) == 0 &&
		   list_length(a->path) == list_length(b->path) &&
		   (a->path == NIL || strcmp(llast(a->path), llast(b->path)) == 0);
}

static Hint *
hint_on(const Hint *subject, HintKind kind, const char *text)
{
	Hint *hint = palloc(sizeof(Hint));

	*hint = (Hint){subject->table, subject->column, subject->path, kind, text};
	return hint;
}

/*
 * Return a statement's hints, with one in place of all those on its subject. It
 * goes last, which is where a column's first choice is.
 */
static List *
replace_hints(const List *hints, Hint *replacement)
{
	List *others = NIL;

	foreach_ptr (Hint, hint, hints)
		if (!share_subject(hint, replacement) && !hint->negated)
			others = lappend(others, hint);
	return lappend(others, replacement);
}

/*
 * Return a hint for a value as far above its lower bound as it needs, or may,
 * be.
 */
static Hint *
far_value(const List *hints, const Shrinking *shrinking, const List *ceilings)
{
	const Hint *subject = shrinking->subject;
	double bound = 0;

	if (subject->kind == HINT_LENGTH)
		return hint_on(
			subject, HINT_LENGTH,
			psprintf("%.0f", Min(shrinking->factor * 3, MOST_LENGTH)));
	foreach_ptr (Hint, ceiling, ceilings)
		if (share_subject(ceiling, subject))
			return ceiling;
	foreach_ptr (const Hint, hint, hints)
	{
		char *end;

		if (hint->kind != HINT_ABOVE || hint->text == NULL ||
			!share_subject(hint, subject))
			continue;
		bound = fabs(strtod(hint->text, &end));

		/* It is a time, then, and the future is far enough. */
		if (*end != '\0')
			return hint_on(subject, HINT_ABOVE, NULL);
	}
	return shrinking->factor > 0
			   ? hint_on(subject, HINT_ABOVE,
						 psprintf("%.0f", (bound + 3) * shrinking->factor))
			   : NULL;
}

List *
hints_with_room(const List *hints, const List *shrinkings, const List *ceilings)
{
	List *roomy = NIL;

	foreach_ptr (const Shrinking, shrinking, shrinkings)
	{
		Hint *far = far_value(hints, shrinking, ceilings);

		if (far != NULL)
			roomy = replace_hints(roomy ? roomy : hints, far);
	}
	return roomy;
}

List *
hints_with_null(const List *hints, const Hint *subject)
{
	return replace_hints(hints, hint_on(subject, HINT_NULL, NULL));
}
