/*
 * likely_line.c
 *		Guessing which line of a program sent a statement.
 *
 * In any language, a call such as renameColumn("name", "title") shares words
 * with the SQL that it sends.  We take the line that shares the most, and give
 * rare words more weight.  Of equal lines we take the first, since the down
 * migration usually comes later.
 */
#include "postgres.h"

#include <math.h>

#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "lint/source/lexer.h"
#include "lint/source/likely_line.h"

/* These two bound the work for one statement. */
#define MOST_LINES_OF_A_WORD 64
#define MOST_WORDS_OF_A_STATEMENT 64

typedef struct Occurrence
{
	uint32 word; /* a hash of it */
	int line;
} Occurrence;

struct WordIndex
{
	Occurrence *occurrences; /* sorted, with no duplicate */
	size_t count;
	int *starts;	/* the offset of each line */
	double *scores; /* of each line; zero between calls */
};

static bool
is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool
is_word_char(char c)
{
	return is_name_char(c) && c != '_';
}

/*
 * Move *p past the next word, and hash that in lower case.  Both rename_column
 * and renameColumn are two words.  Returns false if there is none.
 */
static bool
next_word(const char **p, const char *end, uint32 *hash)
{
	while (*p < end && !is_word_char(**p))
		++*p;
	if (*p == end)
		return false;

	*hash = 0;
	do
		*hash = *hash * 31 + pg_ascii_tolower(*(*p)++);
	while (*p < end && is_word_char(**p) &&
		   (!is_upper(**p) || is_upper((*p)[-1])));
	return true;
}

static int
compare_occurrences(const void *a, const void *b)
{
	const Occurrence *first = a;
	const Occurrence *second = b;

	if (first->word != second->word)
		return first->word < second->word ? -1 : 1;
	return first->line - second->line;
}

/* A comment or a class's name describes a statement, but does not send it. */
static bool
only_describes(const char *line, int length)
{
	static const char *const openings[] = {"#",		 "//",		"/*",
										   "*",		 "--",		"\"\"\"",
										   "class ", "import ", "export class ",
										   "from "};

	for (int i = 0; i < lengthof(openings); i++)
	{
		if (strlen(openings[i]) <= length &&
			memcmp(line, openings[i], strlen(openings[i])) == 0)
			return true;
	}
	return false;
}

/* Index which lines of a program have each word. */
WordIndex *
word_index_create(const Text *program)
{
	WordIndex *index = palloc(sizeof(WordIndex));
	const char *data = program->data;
	size_t most = program->length / 2 + 1; /* of words, and of lines */
	int lines = 0;

	*index = (WordIndex){palloc(most * 2 * sizeof(Occurrence)), 0,
						 palloc(most * sizeof(int))};
	for (int start = 0, end; start < program->length; start = end + 1)
	{
		const char *p;
		uint32 word;

		CHECK_FOR_INTERRUPTS();
		while (start < program->length && is_blank(data[start]))
			start++;
		end = line_end(data, start, program->length);
		if (start == end || only_describes(data + start, end - start))
			continue;
		for (p = data + start; next_word(&p, data + end, &word);)
			index->occurrences[index->count++] = (Occurrence){word, lines};
		index->starts[lines++] = start;
	}

	qsort(index->occurrences, index->count, sizeof(Occurrence),
		  compare_occurrences);
	index->count = qunique(index->occurrences, index->count, sizeof(Occurrence),
						   compare_occurrences);
	index->scores = palloc0(lines * sizeof(double));
	return index;
}

/* Return the position of the first occurrence that is not before this one. */
static size_t
search(const WordIndex *index, Occurrence key)
{
	size_t low = 0;
	size_t high = index->count;

	while (low < high)
	{
		size_t middle = low + (high - low) / 2;

		if (compare_occurrences(&index->occurrences[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Raise the score of each line that has a word, and list newly scored lines. */
static List *
score_word(WordIndex *index, uint32 word, List *lines)
{
	size_t first = search(index, (Occurrence){word, 0});
	size_t count = search(index, (Occurrence){word, PG_INT32_MAX}) - first;

	for (size_t i = 0; count <= MOST_LINES_OF_A_WORD && i < count; i++)
	{
		int line = index->occurrences[first + i].line;

		if (index->scores[line] == 0)
			lines = lappend_int(lines, line);
		index->scores[line] += 1 / sqrt((double) count);
	}
	return lines;
}

int
likely_line(WordIndex *index, const char *statement)
{
	const char *end = statement + strlen(statement);
	List *words = NIL;
	List *lines = NIL;
	ListCell *cell;
	uint32 word;
	double most = 0;
	int best = -1;

	while (list_length(words) < MOST_WORDS_OF_A_STATEMENT &&
		   next_word(&statement, end, &word))
		words = list_append_unique_int(words, (int) word);
	foreach (cell, words)
		lines = score_word(index, lfirst_int(cell), lines);

	list_sort(lines, list_int_cmp);
	foreach (cell, lines)
	{
		if (index->scores[lfirst_int(cell)] > most)
			most = index->scores[best = lfirst_int(cell)];
		index->scores[lfirst_int(cell)] = 0;
	}
	list_free(words);
	list_free(lines);
	return best < 0 ? 0 : index->starts[best];
}
