/*
 * cut.h
 *		Cutting a transcript into migrations.
 */
#ifndef IDEMKEY_CLI_CUT_H
#define IDEMKEY_CLI_CUT_H

#include "cli/tool/transcript.h"

/*
 * Return the MigrationFiles that were noted, in the order in which they ran,
 * each with its statements in "recorded".  Among them are files with no path,
 * for the tool's set-up and for other folders' migrations.  Call
 * bookkeeping_mark() first.
 */
extern Array cut_transcript(const Transcript *transcript);

#endif /* IDEMKEY_CLI_CUT_H */
