/*
 * path_pattern.h
 *		Matching a path or a glob against the end of a file's name.
 */
#ifndef IDEMKEY_ENGINE_PATH_PATTERN_H
#define IDEMKEY_ENGINE_PATH_PATTERN_H

#include "nodes/pg_list.h"

extern List *path_components(const char *path);
extern bool pattern_matches(const List *pattern, const List *path);

#endif /* IDEMKEY_ENGINE_PATH_PATTERN_H */
