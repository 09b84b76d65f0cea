/*
 * demands.h
 *		What a runner demands of a file's text, beyond valid SQL.
 */
#ifndef IDEMKEY_DEMANDS_H
#define IDEMKEY_DEMANDS_H

#include "lint/source/script.h"

/*
 * Set script->refusal, once its sections are counted.  A file with no version
 * is not asked for markers, since it is probably not a migration.
 */
extern void demands_check(Script *script, bool has_version);

#endif /* IDEMKEY_DEMANDS_H */
