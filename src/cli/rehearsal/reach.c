/*
 * reach.c
 *		Leaving out the part of a snapshot that no file can reach.
 *
 * Creating and copying a large schema takes far longer than the trials of a new
 * file.  We go by names, as sql/touched.sql does later, and taking too much
 * costs only time.
 *
 * A unit is a table, view, sequence, type or function, with all the statements
 * that act on it.  A unit is affected if a file has its name, or it has the
 * name of an affected unit.  It is needed if it is affected, or a needed unit
 * has its name.  We keep those, and every statement that is in no unit.  If a
 * file may touch objects that it does not name, we keep everything.
 */
#include "postgres_fe.h"

#include "cli/base/words.h"
#include "cli/rehearsal/reach.h"

/*
 * A file's word may also name a part of a unit, such as an index.  If more
 * statements than this have the word, it is a keyword or a common column's
 * name.
 */
#define MOST_MENTIONS 32

/* What comes before the schema and the name of an identity column's sequence */
#define IDENTITY_SEQUENCE "\nidentity\nsequence\nname\n"

/* The name of a unit, or a word of the files */
typedef struct Word
{
	const char *text;
	struct Word *unit; /* itself, the table of an identity sequence, or NULL */
	bool is_in_files;

	Array users;	/* the units that have this word, once for each statement */
	Array children; /* those that have it only in a foreign key */
	Array needs;	/* the units whose names this unit has */
	bool is_wide;
	bool is_affected;
	bool is_needed;
} Word;

static int
compare_words(const void *a, const void *b)
{
	return pg_strcasecmp((*(Word *const *) a)->text,
						 (*(Word *const *) b)->text);
}

static Word *
find_word(const Array *words, const char *text)
{
	return array_search(words, &(Word){text}, compare_words);
}

static Word *
add_word(Array *words, const char *text)
{
	Word *word = pg_malloc0(sizeof(Word));

	word->text = text;
	array_append(words, word);
	return word;
}

/* Split a statement's names.  The strings are a copy. */
static Array
words_of(const SentStatement *statement)
{
	Array words = {0};

	for (char *word = strtok(pg_strdup(statement->names), "\n"); word;
		 word = strtok(NULL, "\n"))
		array_append(&words, word);
	return words;
}

/* Could a statement of a file touch an object that it does not name? */
static bool
reaches_further(const SentStatement *statement)
{
	return statement_has(statement, TRAIT_WIDE | TRAIT_CASCADES) ||
		   (statement_has(statement, TRAIT_DROPS) &&
			(statement_names(statement, "extension") ||
			 statement_names(statement, "collation")));
}

/*
 * Append a Word for the unit that a statement creates, and for its sequences.
 */
static void
add_unit(Array *words, const SentStatement *statement)
{
	Word *unit;

	if (!begins_with(statement->names, "\ncreate\n") ||
		*statement->subject == '\0' ||
		statement_has(statement, TRAIT_CREATES_EXTENSION))
		return;
	unit = add_word(words, statement->subject);
	unit->unit = unit;
	for (const char *p = statement->names;
		 (p = strstr(p, IDENTITY_SEQUENCE)) != NULL;)
	{
		p += strlen(IDENTITY_SEQUENCE);
		p += strcspn(p, "\n");
		p += *p != '\0';
		add_word(words, pnstrdup(p, strcspn(p, "\n")))->unit = unit;
	}
}

/*
 * Sort the Words, and merge those of one text. Objects of one name are one
 * unit.
 */
static Array
merge_words(Array *all)
{
	Array words = {0};

	array_sort(all, compare_words);
	for (int i = 0; i < all->count; i++)
	{
		Word *word = all->items[i];
		Word *first;

		if (i == 0 || compare_words(&all->items[i - 1], &all->items[i]) != 0)
			array_append(&words, word);
		first = words.items[words.count - 1];
		first->is_in_files |= word->is_in_files;
		if (word->unit != NULL)
			first->unit = word->unit;
	}
	for (int i = 0; i < words.count; i++)
	{
		Word *word = words.items[i];

		if (word->unit != NULL)
			word->unit = find_word(&words, word->unit->text);
	}
	return words;
}

/*
 * Return the unit of a statement, or NULL.  Partitions are in none, since the
 * commands that attach their indexes do not name their tables.
 */
static Word *
unit_of(const Array *words, const SentStatement *statement)
{
	const Word *subject = find_word(words, statement->subject);

	if (subject == NULL || strstr(statement->names, "\nattach\npartition\n") ||
		statement_has(statement, TRAIT_CREATES_EXTENSION))
		return NULL;
	return subject->unit;
}

/* Note the words of a statement as those of its unit. */
static void
link_statement(const Array *words, const SentStatement *statement, Word *unit)
{
	Array texts = words_of(statement);
	bool is_foreign_key = strstr(statement->names, "\nforeign\nkey\n") &&
						  begins_with(statement->names, "\nalter\n");

	unit->is_wide |= statement_has(statement, TRAIT_WIDE) &&
					 statement_has(statement, TRAIT_REPLACES);
	for (int i = 0; i < texts.count; i++)
	{
		Word *word = find_word(words, texts.items[i]);

		if (word == NULL)
			continue;
		if (word->unit == NULL)
			array_append(&word->users, unit);
		else if (word->unit != unit)
		{
			array_append(is_foreign_key ? &word->unit->children
										: &word->unit->users,
						 unit);
			array_append(&unit->needs, word->unit);
		}
	}
}

/* Add to "marked" each of these units that it lacks. */
static void
mark_all(Array *marked, const Array *units, bool as_affected)
{
	for (int i = 0; i < units->count; i++)
	{
		Word *unit = units->items[i];
		bool *mark = as_affected ? &unit->is_affected : &unit->is_needed;

		if (!*mark)
			array_append(marked, unit);
		*mark = true;
	}
}

/* Mark the needed units.  Returns false if one of them runs dynamic SQL. */
static bool
mark_needed(const Array *words, Word *rest)
{
	Array affected = {0};
	Array needed = {0};

	for (int i = 0; i < words->count; i++)
	{
		Word *word = words->items[i];

		if (word->is_in_files && word->unit != NULL)
			mark_all(&affected, &(Array){(void **) &word->unit, 1}, true);
		else if (word->is_in_files && word->users.count <= MOST_MENTIONS)
			mark_all(&affected, &word->users, true);
	}
	for (int i = 0; i < affected.count; i++)
	{
		const Word *unit = affected.items[i];

		mark_all(&affected, &unit->users, true);
		mark_all(&needed, &unit->children, false);
	}
	mark_all(&needed, &affected, false);
	mark_all(&needed, &rest->needs, false);
	for (int i = 0; i < needed.count; i++)
	{
		const Word *unit = needed.items[i];

		if (unit->is_wide)
			return false;
		mark_all(&needed, &unit->needs, false);
	}
	return true;
}

/* Leave out the statements of the units that no other script needs. */
static void
trim(const SentScript *snapshot, const Array *scripts)
{
	Word rest = {0}; /* stands for the statements that are in no unit */
	Array words = {0};

	for (int i = 0; i < scripts->count; i++)
	{
		const SentScript *script = scripts->items[i];

		for (int n = 0; script != snapshot && n < script->count; n++)
		{
			Array texts = words_of(&script->statements[n]);

			if (reaches_further(&script->statements[n]))
				return;
			for (int w = 0; w < texts.count; w++)
				add_word(&words, texts.items[w])->is_in_files = true;
		}
	}
	for (int n = 0; n < snapshot->count; n++)
		add_unit(&words, &snapshot->statements[n]);
	words = merge_words(&words);

	for (int n = 0; n < snapshot->count; n++)
	{
		Word *unit = unit_of(&words, &snapshot->statements[n]);

		link_statement(&words, &snapshot->statements[n], unit ? unit : &rest);
	}
	if (!mark_needed(&words, &rest))
		return;
	for (int n = 0; n < snapshot->count; n++)
	{
		const Word *unit = unit_of(&words, &snapshot->statements[n]);

		if (unit != NULL && !unit->is_needed)
			snapshot->statements[n].left_out = "";
	}
}

void
reach_trim(const Array *scripts)
{
	for (int i = 0; i < scripts->count; i++)
		if (((SentScript *) scripts->items[i])->file->is_snapshot)
			trim(scripts->items[i], scripts);
}
