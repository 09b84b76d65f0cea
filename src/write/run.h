/*
 * run.h
 *		Running a prepared statement as the caller.
 */
#ifndef IDEMKEY_RUN_H
#define IDEMKEY_RUN_H

#include "utils/relcache.h"

#include "key/json_list.h"
#include "write/statement.h"

typedef struct Outcome
{
	uint64 count;  /* of rows, as in the command tag */
	JsonList rows; /* those that it returned */
} Outcome;

extern void run_check_target(Relation table);
extern Outcome run_statement(Statement *statement, JsonbPair *arguments);

#endif /* IDEMKEY_RUN_H */
