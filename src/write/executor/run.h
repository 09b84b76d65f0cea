/*
 * run.h
 *		Running a prepared statement as the caller.
 */
#ifndef IDEMKEY_EXECUTOR_RUN_H
#define IDEMKEY_EXECUTOR_RUN_H

#include "utils/relcache.h"

#include "key/json_list.h"
#include "write/executor/series.h"
#include "write/executor/statement.h"

typedef struct RunResult
{
	uint64 count;  /* row count, as in the command tag */
	JsonList rows; /* the rows returned, as jsonb objects */
} RunResult;

extern void run_check_target(Relation table);
extern RunResult run_statement(Statement *statement, JsonbPair *arguments,
							   Series *series);

#endif /* IDEMKEY_EXECUTOR_RUN_H */
