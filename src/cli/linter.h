/*
 * linter.h
 *		Calling idemkey.lint_files().
 */
#ifndef IDEMKEY_CLI_LINTER_H
#define IDEMKEY_CLI_LINTER_H

#include "libpq-fe.h"

#include "cli/options.h"

typedef void (*FindingReceiver)(const ReportedFinding *finding, void *arg);

/* Fails, naming the line, if the server will not have the configuration. */
extern void linter_check_options(PGconn *connection, const Flags *options);

/* plan is from arrange_deploys().  A finding is valid only during the call. */
extern void linter_run(PGconn *connection, const Flags *options,
					   const Array *series, FindingReceiver receive, void *arg);

#endif /* IDEMKEY_CLI_LINTER_H */
