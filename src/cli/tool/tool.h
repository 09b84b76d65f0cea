/*
 * tool.h
 *		--run: learning a history by watching the user's migration tool.
 */
#ifndef IDEMKEY_CLI_TOOL_H
#define IDEMKEY_CLI_TOOL_H

#include "cli/history/standings.h"
#include "cli/options.h"

/*
 * Run the tool on a scratch server, after the dump "schema" unless that is
 * NULL.  "candidates" are the Histories of all files in the user's paths.
 * Returns an Array of one History, of what the tool ran.
 */
extern Array tool_record(const Flags *options, const Array *candidates,
						 const Past *past);

#endif /* IDEMKEY_CLI_TOOL_H */
