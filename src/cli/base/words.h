/*
 * words.h
 *		Looking for words in text that is not SQL.
 *
 * That is a message of the server's, a list of names, or a migration in code.
 * For a statement, see rehearsal/script.h.
 */
#ifndef IDEMKEY_CLI_WORDS_H
#define IDEMKEY_CLI_WORDS_H

extern bool begins_with(const char *text, const char *start);

/* Is a name in a list with spaces between? */
extern bool is_listed(const char *name, const char *list);

/* Has some text, which may be NULL, this whole word in it, in any case? */
extern bool text_mentions(const char *text, const char *word);

/*
 * Search for a POSIX extended pattern, which must be a string that lasts.
 * Returns the text of its last group, or of all of it if it has none; or NULL.
 * text_match_next() also moves *text past the match.
 */
extern char *text_match(const char *text, const char *pattern);
extern char *text_match_next(const char **text, const char *pattern);

/* Return some text with each occurrence of "old" replaced. */
extern char *text_replace(const char *text, const char *old,
						  const char *replacement);

#endif /* IDEMKEY_CLI_WORDS_H */
