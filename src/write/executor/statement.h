/*
 * statement.h
 *		A bounded cache of prepared statements.
 */
#ifndef IDEMKEY_EXECUTOR_STATEMENT_H
#define IDEMKEY_EXECUTOR_STATEMENT_H

#include "lib/ilist.h"
#include "utils/plancache.h"

#include "write/executor/parameter.h"

typedef struct Statement
{
	dlist_node node; /* in the cache, most recently used first */
	uint32 hash;	 /* hash of the SQL text */
	int references;	 /* one for the cache, one for each current run */
	List *objects;	 /* OIDs that the names in the text resolved to */
	CachedPlanSource *source;
	Parameter *parameters; /* source->num_params of them */
} Statement;

extern Statement *statement_find(const char *sql, const List *objects);
extern Statement *statement_prepare(const char *sql, const List *objects,
									int cursor_options);
extern Statement *statement_try_prepare(const char *sql, const List *objects);
extern void statement_release(Statement *statement);
extern RawStmt *statement_parse(const char *sql);

#endif /* IDEMKEY_EXECUTOR_STATEMENT_H */
