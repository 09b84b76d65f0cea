/*
 * statement.h
 *		A bounded cache of prepared statements.
 */
#ifndef IDEMKEY_STATEMENT_H
#define IDEMKEY_STATEMENT_H

#include "lib/ilist.h"
#include "utils/plancache.h"

#include "write/parameter.h"

typedef struct Statement
{
	dlist_node node; /* in the cache, most recently used first */
	uint32 hash;	 /* of its text */
	int references;	 /* the cache's, and one for each run in progress */
	CachedPlanSource *source;
	Parameter *parameters; /* source->num_params of them */
} Statement;

extern Statement *statement_find(const char *sql);
extern Statement *statement_prepare(const char *sql, int cursor_options);
extern void statement_release(Statement *statement);
extern void statement_error_context(void *sql);

#endif /* IDEMKEY_STATEMENT_H */
