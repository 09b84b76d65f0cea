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

/* Return the key by which Liquibase knows a changeset.  "id" is "author:id". */
extern char *changeset_key(const char *path, const char *id);

typedef bool (*KeyTest)(const char *key, void *arg);

/* Return the text with its applied changesets blanked, or NULL if all are. */
extern char *changesets_left(const char *path, const char *text,
							 KeyTest is_applied, void *arg);

#endif /* IDEMKEY_CLI_CHANGESETS_H */
