/*
 * profile.h
 *		Describing a statement for the command, which has no SQL parser.
 */
#ifndef IDEMKEY_ENGINE_PROFILE_H
#define IDEMKEY_ENGINE_PROFILE_H

#include "lint/engine/traits.h"

typedef struct Profile
{
	int traits;
	const char *subject; /* the name of the object that it acts on, or NULL */
	const char *names;	 /* its words in lower case, each between newlines */
	const char *query;	 /* the query that it is or runs, or NULL */
} Profile;

extern Profile profile_of(const char *statement);

#endif /* IDEMKEY_ENGINE_PROFILE_H */
