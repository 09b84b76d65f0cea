/*
 * state.h
 *		What is known of an open Script, for the two ways of reading it.
 */
#ifndef IDEMKEY_SOURCE_STATE_H
#define IDEMKEY_SOURCE_STATE_H

#include "lint/source/comments.h"
#include "lint/source/layout.h"
#include "lint/source/placeholder.h"
#include "lint/source/split.h"

typedef struct ScriptState
{
	const Text *text; /* with its placeholders filled in */
	Variables *variables;
	Layout layout;
	Comments comments;

	/* Of the forward statements */
	int count;
	const Section *first; /* the section that has the first */
	bool detected;		  /* the runner sees that one rules out a transaction */
} ScriptState;

/* section may be NULL. */
extern bool section_is_atomic(const Script *script, const Section *section);

static inline Splitter
section_split(const Text *text, const Section *section)
{
	return (Splitter){lexer_over(text, section->span), true,
					  section->delimiter};
}

#endif /* IDEMKEY_SOURCE_STATE_H */
