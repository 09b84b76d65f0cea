/*
 * installation.h
 *		The PostgreSQL installation that a scratch server is run from.
 */
#ifndef IDEMKEY_CLI_INSTALLATION_H
#define IDEMKEY_CLI_INSTALLATION_H

typedef struct Installation
{
	const char *bindir;
	const char *build; /* changes whenever the server or the extension does */
} Installation;

extern void installation_remember_program(const char *argv0);

/* Find an installation.  If pg_config is NULL, use this program's own. */
extern Installation installation_find(const char *pg_config);

/* Are all the files that a build string names still unchanged? */
extern bool build_is_installed(const char *build);

#endif /* IDEMKEY_CLI_INSTALLATION_H */
