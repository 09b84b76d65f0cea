/*
 * statement.h
 *		A cache of prepared statements, bounded by its memory.
 */
#ifndef IDEMKEY_EXECUTOR_STATEMENT_H
#define IDEMKEY_EXECUTOR_STATEMENT_H

#include "lib/ilist.h"
#include "utils/plancache.h"

#include "write/executor/parameter.h"

typedef struct Statement
{
	dlist_node in_bucket;
	dlist_node in_use_order; /* most recently used first */
	uint32 hash;			 /* hash of the SQL text */
	Size bytes;		/* its share of the cache; 0 once it has been evicted */
	int generation; /* of its source when that was counted */
	int runs;		/* how many are in progress */
	List *objects;	/* OIDs that the names in the text resolved to */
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
