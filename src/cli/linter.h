/*
 * linter.h
 *		Calling idemkey.lint_files().
 */
#ifndef IDEMKEY_CLI_LINTER_H
#define IDEMKEY_CLI_LINTER_H

#include "libpq-fe.h"

#include "cli/options.h"

typedef void (*FindingReceiver)(const ReportedFinding *finding, void *arg);

/* If the server rejects the configuration, exit and name the line at fault. */
extern void linter_check_options(PGconn *connection, const Flags *options);

/*
 * Lint one series from arrange_deploys(), and call receive() for each finding.
 * A finding is valid only during that call.
 */
extern void linter_run(PGconn *connection, const Flags *options,
					   const Array *series, FindingReceiver receive, void *arg);

#endif /* IDEMKEY_CLI_LINTER_H */
