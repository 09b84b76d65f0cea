/*
 * changesets.h
 *		Telling the new changesets of a Liquibase file from the deployed ones.
 */
#ifndef IDEMKEY_CLI_CHANGESETS_H
#define IDEMKEY_CLI_CHANGESETS_H

extern bool is_changelog(const char *text);

/*
 * Return the text with its deployed changesets blanked, so that the others keep
 * their line numbers.  Sets *edited if a deployed changeset has changed.
 */
extern char *pending_changesets(const char *text, const char *deployed_text,
								bool *edited);

#endif /* IDEMKEY_CLI_CHANGESETS_H */
