/*
 * program.h
 *		Running another program for its output.
 */
#ifndef IDEMKEY_CLI_PROGRAM_H
#define IDEMKEY_CLI_PROGRAM_H

#include "lib/stringinfo.h"

typedef struct ProgramOutput
{
	bool succeeded;
	StringInfoData text;
	StringInfoData errors;
} ProgramOutput;

/* Run a program, found in PATH, without a shell.  argv ends with NULL. */
extern ProgramOutput program_output(const char *const *argv);

#endif /* IDEMKEY_CLI_PROGRAM_H */
