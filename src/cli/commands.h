/*
 * commands.h
 *		The subcommands: argv[0] is the name, and they return the status.
 */
#ifndef IDEMKEY_CLI_COMMANDS_H
#define IDEMKEY_CLI_COMMANDS_H

extern int explain_main(int argc, char **argv);
extern int lint_main(int argc, char **argv);
extern int rehearse_main(int argc, char **argv);

#endif /* IDEMKEY_CLI_COMMANDS_H */
