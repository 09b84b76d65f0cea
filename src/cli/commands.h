/*
 * commands.h
 *		The subcommands: argv[0] is the name, and they return the status.
 */
#ifndef IDEMKEY_CLI_COMMANDS_H
#define IDEMKEY_CLI_COMMANDS_H

#include "cli/base/array.h"

extern int check_main(int argc, char **argv);
extern int explain_main(int argc, char **argv);
extern int lint_main(int argc, char **argv);
extern int rehearse_main(int argc, char **argv);
extern int snapshot_main(int argc, char **argv);

/* Lint an Array of Projects, print the report, and return the status. */
extern int lint_projects(const Array *projects);

#endif /* IDEMKEY_CLI_COMMANDS_H */
