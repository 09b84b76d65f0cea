/*
 * queries.h
 *		Preparing the application's statements before a deploy and after it.
 */
#ifndef IDEMKEY_CLI_QUERIES_H
#define IDEMKEY_CLI_QUERIES_H

#include "cli/rehearsal/query_file.h"

/* What the server makes of each AppQuery */
typedef struct Preparation Preparation;

extern Preparation *queries_prepare(PGconn *session, const Array *queries);

/*
 * Observe what a deploy's SentScripts have done to the queries.  Frees
 * "before".
 */
extern void queries_retry(PGconn *session, const Array *queries,
						  Preparation *before, const Array *scripts);

/*
 * Warn of those that could not be prepared even before, since they show
 * nothing.
 */
extern void queries_warn(const Array *queries, const Preparation *before);

#endif /* IDEMKEY_CLI_QUERIES_H */
