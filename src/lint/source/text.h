/*
 * text.h
 *		Strings that remember where in the file each byte came from.
 */
#ifndef IDEMKEY_TEXT_H
#define IDEMKEY_TEXT_H

#include "lib/stringinfo.h"

#include "compat.h"

/* Byte offsets; the end is not included */
typedef struct Span
{
	int start;
	int end;
} Span;

typedef enum TextRunKind
{
	RUN_COPIED,	  /* byte for byte */
	RUN_REPLACED, /* substituted; all maps to one parent offset */
	RUN_DUMMY	  /* likewise, for a placeholder with no value */
} TextRunKind;

typedef struct TextRun
{
	int offset;
	int origin; /* an offset in the parent */
	TextRunKind kind;
} TextRun;

/*
 * A string and its map to the parent.  "data" is null-terminated, except that
 * the file itself may not be.
 */
typedef struct Text
{
	const char *data;
	int length;
	const struct Text *parent; /* NULL for the file itself */

	StringInfoData buffer;
	TextRun *runs;
	int run_count;
	int run_capacity;
} Text;

extern Text *text_of_file(const char *data, int length);
extern Text *text_derive(const Text *parent);
extern Text *text_slice(const Text *parent, Span span);

extern void text_append(Text *text, const char *bytes, int length, int origin,
						TextRunKind kind);
extern void text_copy(Text *text, int start, int end);
extern void text_copy_sibling(Text *text, const Text *sibling, int start,
							  int end);

extern int text_parent_offset(const Text *text, int offset);
extern int text_file_offset(const Text *text, int offset);
extern bool text_is_dummy(const Text *text, int offset);

static inline Span
text_span(const Text *text)
{
	return (Span){0, text->length};
}

#endif /* IDEMKEY_TEXT_H */
