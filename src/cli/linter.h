/*
 * linter.h
 *		Calling idemkey.lint_files().
 */
#ifndef IDEMKEY_CLI_LINTER_H
#define IDEMKEY_CLI_LINTER_H

#include "libpq-fe.h"

#include "cli/options.h"

typedef void (*FindingReceiver)(const Finding *finding, void *arg);

/* Fails, naming the line, if the server will not have the configuration. */
extern void linter_check_options(PGconn *connection, const Options *options);

/* plan is from plan_deploys().  A finding is valid only during the call. */
extern void linter_run(PGconn *connection, const Options *options,
					   const Array *plan, FindingReceiver receive, void *arg);

#endif /* IDEMKEY_CLI_LINTER_H */
