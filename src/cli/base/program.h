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

/* No shell is involved.  argv ends with NULL, and the PATH is searched. */
extern ProgramOutput program_output(const char *const *argv);

#endif /* IDEMKEY_CLI_PROGRAM_H */
