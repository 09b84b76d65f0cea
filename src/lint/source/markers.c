/*
 * markers.c
 *		Finding the comments that mean something to a runner.
 *
 * Runners find their markers line by line, without regard to quotes.  We do the
 * same, so that an unclosed quote cannot hide the start of a down section.
 */
#include "c.h"

#include "lint/source/characters.h"
#include "lint/source/markers.h"

/* Something that looks like a comment, and so may be a marker */
typedef struct Candidate
{
	int start;
	int words; /* after its opening characters, and any more dashes */
	bool begins_line;
	bool indented;
} Candidate;

/* Return the offset after any blanks and dashes. */
static int
skip_decoration(const MarkerScan *scan, int offset)
{
	while (offset < scan->length &&
		   (is_blank(scan->data[offset]) || scan->data[offset] == '-'))
		offset++;
	return offset;
}

/* Find the next start of a comment.  Returns false if there is none. */
static bool
next_candidate(MarkerScan *scan, Candidate *candidate)
{
	const char *data = scan->data;

	for (int i = scan->offset; i + 1 < scan->length; i++)
		if ((data[i] == '-' && data[i + 1] == '-') ||
			(data[i] == '/' && data[i + 1] == '*'))
		{
			int before = i;

			while (before > 0 && is_blank(data[before - 1]))
				before--;
			scan->start = i;
			scan->offset = skip_decoration(scan, i + 2);
			*candidate = (Candidate){
				i, scan->offset, before == 0 || is_newline(data[before - 1]),
				before < i};
			return true;
		}
	return false;
}

/* If a marker's words are at this offset, return their end; else 0. */
static int
match_words(const MarkerScan *scan, int offset, const Marker *marker)
{
	const char *data = scan->data;

	for (const char *word = marker->words; *word; word++)
	{
		if (*word == ' ')
		{
			while (offset < scan->length && is_blank(data[offset]))
				offset++;
		}
		else if (offset < scan->length &&
				 (data[offset] == *word ||
				  (marker->place == PLACE_LINE &&
				   pg_ascii_tolower(data[offset]) == pg_ascii_tolower(*word))))
			offset++;
		else
			return 0;
	}
	return offset < scan->length && is_name_char(data[offset]) ? 0 : offset;
}

/*
 * Is the offset in the file's opening comments, and does a blank line follow?
 */
static bool
is_in_header(const MarkerScan *scan, int offset)
{
	const char *line = scan->data;
	const char *end = scan->data + scan->length;

	while (line + 1 < end && line[0] == '-' && line[1] == '-')
	{
		const char *newline = memchr(line, '\n', end - line);

		line = newline ? newline + 1 : end;
	}
	while (line < end && is_blank(*line))
		line++;
	return offset < line - scan->data && (line == end || is_newline(*line));
}

/* Is the comment where the runner looks for this marker? */
static bool
is_in_place(const MarkerScan *scan, const Candidate *candidate,
			const Marker *marker)
{
	if (scan->data[candidate->start] == '/' && marker->kind != MARKER_ROLLBACK)
		return false;
	switch (marker->place)
	{
		case PLACE_LINE:
			return candidate->begins_line;
		case PLACE_MARGIN:
			return candidate->begins_line && !candidate->indented;
		case PLACE_FIRST_LINE:
			return candidate->start == 0;
		case PLACE_HEADER:
			return is_in_header(scan, candidate->start);
		case PLACE_ANYWHERE:
			break;
	}
	return true;
}

/*
 * Return the runner's marker that a Candidate matches, or NULL.  Sets *end to
 * the end of the marker's words.
 */
static const Marker *
find_marker(const MarkerScan *scan, const Runner *runner,
			const Candidate *candidate, int *end)
{
	for (const Marker *marker = runner->markers; marker->words; marker++)
		if ((*end = match_words(scan, candidate->words, marker)) != 0 &&
			is_in_place(scan, candidate, marker))
			return marker;
	return NULL;
}

const Marker *
marker_next(MarkerScan *scan, const Runner *runner)
{
	Candidate candidate;

	while (runner->markers[0].words && next_candidate(scan, &candidate))
	{
		int end;
		const Marker *marker = find_marker(scan, runner, &candidate, &end);

		if (marker != NULL)
		{
			scan->offset = end;
			return marker;
		}
	}
	return NULL;
}

/* A weak marker counts only if it is all of its line. */
const Runner *
runner_of_markers(const char *data, int length, Evidence evidence)
{
	MarkerScan scan = {data, length};
	const Runner *found = plain_runner;
	Candidate candidate;

	while (next_candidate(&scan, &candidate))
		for (const Runner *runner = runners; runner < found; runner++)
		{
			int end;
			const Marker *marker = find_marker(&scan, runner, &candidate, &end);

			if (marker == NULL || marker->evidence != evidence)
				continue;
			end = skip_decoration(&scan, end);
			if (evidence == EVIDENCE_STRONG || end == length ||
				is_newline(data[end]))
				found = runner;
		}
	return found == plain_runner ? NULL : found;
}
