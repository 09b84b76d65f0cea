/*
 * usage.c
 *		What the command says of itself.
 */
#include "postgres_fe.h"

#include "cli/base/message.h"
#include "cli/usage.h"

void
show_help(void)
{
	fputs(
		"idemkey checks that PostgreSQL migrations can run twice, let old and new\n"
		"code run together, and do not stop writers.\n"
		"\n"
		"Usage:\n"
		"  idemkey lint [OPTION]... PATH...   check files or folders; - is standard input\n"
		"  idemkey explain [RULE]             describe a rule, or list them all\n"
		"  idemkey --help | --version\n"
		"\n"
		"Options of lint:\n"
		"  --db CONNINFO         take the schema from a database that has the extension\n"
		"  --schema DUMP.sql     take the schema from a dump\n"
		"  --since GIT_REV       check what was added after this deployed revision\n"
		"  --var NAME=VALUE      give a placeholder its value; may be repeated\n"
		"  --transaction MODE    auto (default), on or off: is each file one transaction?\n"
		"  --exclude RULE,...    do not report these rules or hazards\n"
		"  --fail-on SEVERITY    low, medium (default), high or critical\n"
		"  --format FORMAT       text (default), gcc, json, sarif, github or markdown\n"
		"  --pg-config PATH      run the scratch server from this installation\n"
		"\n"
		"The nearest .idemkey.json above the files holds the same options.\n"
		"\n"
		"Exit status:\n"
		"  0  no finding at or above --fail-on\n"
		"  1  such findings, or a syntax error\n"
		"  2  could not run\n",
		stdout);
	finish(EXIT_SUCCESS);
}

void
show_version(void)
{
	puts("idemkey " IDEMKEY_VERSION);
	finish(EXIT_SUCCESS);
}
