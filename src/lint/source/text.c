/*
 * text.c
 *		Strings that remember where in the file each byte came from.
 *
 * The text that we parse may be several steps away from the file: a placeholder
 * is filled in, a body is unquoted, an EXECUTE joins two literals.  Each step
 * makes a Text whose runs map its offsets back to those of its parent.
 */
#include "postgres.h"

#include "lint/source/text.h"

/* Make the Text of a file, which has no parent.  The data is not copied. */
Text *
text_of_file(const char *data, int length)
{
	Text *text = palloc0(sizeof(Text));

	text->data = data;
	text->length = length;
	return text;
}

/* Make an empty Text whose bytes will map to offsets in "parent". */
Text *
text_derive(const Text *parent)
{
	Text *text = palloc0(sizeof(Text));

	initStringInfo(&text->buffer);
	text->data = text->buffer.data;
	text->parent = parent;
	text->run_capacity = 2;
	text->runs = palloc(text->run_capacity * sizeof(TextRun));
	return text;
}

/* Make a Text that is a copy of a span of its parent. */
Text *
text_slice(const Text *parent, Span span)
{
	Text *text = text_derive(parent);

	text_copy(text, span.start, span.end);
	return text;
}

/* Would bytes copied from "origin" directly follow those of the last run? */
static bool
continues_last_run(const Text *text, int origin, TextRunKind kind)
{
	const TextRun *last;

	if (text->run_count == 0 || kind != RUN_COPIED)
		return false;
	last = &text->runs[text->run_count - 1];
	return last->kind == RUN_COPIED &&
		   origin - last->origin == text->length - last->offset;
}

/* Append bytes that map to the offset "origin" in the parent. */
void
text_append(Text *text, const char *bytes, int length, int origin,
			TextRunKind kind)
{
	if (!continues_last_run(text, origin, kind))
	{
		if (text->run_count == text->run_capacity)
		{
			text->run_capacity *= 2;
			text->runs =
				repalloc(text->runs, text->run_capacity * sizeof(TextRun));
		}
		text->runs[text->run_count++] = (TextRun){text->length, origin, kind};
	}
	appendBinaryStringInfo(&text->buffer, bytes, length);
	text->data = text->buffer.data;
	text->length = text->buffer.len;
}

/* Append a part of the parent. */
void
text_copy(Text *text, int start, int end)
{
	text_append(text, text->parent->data + start, end - start, start,
				RUN_COPIED);
}

/* Append a part of another text that has the same parent. */
void
text_copy_sibling(Text *text, const Text *sibling, int start, int end)
{
	for (int i = start; i < end; i++)
		text_append(text, sibling->data + i, 1, text_parent_offset(sibling, i),
					RUN_COPIED);
}

/* The last run that starts at or before the offset */
static TextRun
run_at(const Text *text, int offset)
{
	int low = 0;
	int high = text->run_count;

	if (high == 0)
		return (TextRun){0, 0, RUN_REPLACED};
	while (high - low > 1)
	{
		int middle = low + (high - low) / 2;

		if (text->runs[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return text->runs[low];
}

/* Map an offset to the parent's. */
int
text_parent_offset(const Text *text, int offset)
{
	TextRun run = run_at(text, offset);

	return run.origin + (run.kind == RUN_COPIED ? offset - run.offset : 0);
}

/* Map an offset through every parent to the file's. */
int
text_file_offset(const Text *text, int offset)
{
	for (; text->parent; text = text->parent)
		offset = text_parent_offset(text, offset);
	return Min(offset, text->length);
}

/* Is the byte at this offset part of a dummy? */
bool
text_is_dummy(const Text *text, int offset)
{
	for (; text->parent; text = text->parent)
	{
		if (run_at(text, offset).kind == RUN_DUMMY)
			return true;
		offset = text_parent_offset(text, offset);
	}
	return false;
}
