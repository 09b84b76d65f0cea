/*
 * places.c
 *		From a byte offset in a file to its line and column.
 *
 * Callers ask for offsets nearly, but not quite, in order.  We record the line
 * and column every MARK_SPACING bytes, so that going back costs little even if
 * the whole file is one line.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "lint/source/places.h"

#define MARK_SPACING 256

typedef struct Mark
{
	int offset;
	Place place;
} Mark;

struct Places
{
	const Text *file;
	int encoding;
	Mark last; /* the last answer */
	int count;
	Mark marks[FLEXIBLE_ARRAY_MEMBER];
};

Places *
places_create(const Text *file)
{
	Places *places = palloc(offsetof(Places, marks) +
							(file->length / MARK_SPACING + 1) * sizeof(Mark));

	places->file = file;

	/* SQL_ASCII says nothing of the bytes, and the command sends UTF-8. */
	places->encoding = GetDatabaseEncoding();
	if (places->encoding == PG_SQL_ASCII)
		places->encoding = PG_UTF8;

	places->last = places->marks[0] = (Mark){0, {1, 1}};
	places->count = 1;
	return places;
}

/*
 * Advance a Mark to an offset.  A line ends at LF, CR LF or a lone CR, as it
 * does for the server.
 */
static Mark
count_to(const Places *places, Mark mark, int offset)
{
	const char *data = places->file->data;

	while (mark.offset < offset)
	{
		const char *p = data + mark.offset;

		mark.offset +=
			IS_HIGHBIT_SET(*p) ? pg_encoding_mblen(places->encoding, p) : 1;
		if (*p == '\n' || (*p == '\r' && (mark.offset == places->file->length ||
										  p[1] != '\n')))
			mark.place = (Place){mark.place.line + 1, 1};
		else
			mark.place.column++;
	}
	return mark;
}

Place
places_find(Places *places, const Text *text, int offset)
{
	int target = text_file_offset(text, offset);
	int index = target / MARK_SPACING;
	Mark from;

	for (; places->count <= index; places->count++)
		places->marks[places->count] =
			count_to(places, places->marks[places->count - 1],
					 places->count * MARK_SPACING);

	from = places->marks[index];
	if (places->last.offset > from.offset && places->last.offset <= target)
		from = places->last;
	places->last = count_to(places, from, target);
	return places->last.place;
}
