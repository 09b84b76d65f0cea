/*
 * state.h
 *		The private state of an open Script, shared by script.c and send.c.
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

	/* These describe the forward statements */
	int count;
	const Section *first; /* the section of the first one */
	bool commits_early;	  /* is there a commit before the last of them ends? */
	int detected;		  /* how many make the runner use no transaction */
} ScriptState;

/* How the runner runs a section */
extern bool section_is_wrapped(const Script *script, const Section *section);
extern bool section_is_one_query(const Script *script, const Section *section);
extern bool section_is_atomic(const Script *script, const Section *section);
extern bool section_begins(const Script *script, const Section *section);

/* Return a Splitter over one section of the text. */
static inline Splitter
section_split(const Text *text, const Section *section)
{
	return (Splitter){lexer_over(text, section->span), !section->is_recorded,
					  section->delimiter};
}

#endif /* IDEMKEY_SOURCE_STATE_H */
