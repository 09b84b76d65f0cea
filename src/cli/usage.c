/*
 * usage.c
 *		The output of --help and --version.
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
		"  idemkey check [OPTION]... PATH...      lint and rehearse, try old code, and list the findings\n"
		"  idemkey lint [OPTION]... PATH...       read files or folders; - is standard input\n"
		"  idemkey rehearse [OPTION]... PATH...   run them twice, and crash them, on a scratch server\n"
		"  idemkey snapshot --db CONNINFO         write a database's schema, sizes and applied versions\n"
		"  idemkey explain [RULE]                 describe a rule, or list them all\n"
		"  idemkey --help | --version\n"
		"\n"
		"Options:\n"
		"  --run COMMAND         run this migration tool on a scratch server, and check what it sends\n"
		"  --allow-network       let that tool, and the migrations, connect to other servers\n"
		"  --schema DUMP.sql     take the schema from a snapshot or a dump\n"
		"  --since GIT_REV       check what was added after this deployed revision\n"
		"  --start-after VERSION take the files up to this version as deployed\n"
		"  --runner NAME         the tool that runs the files, if they do not show it\n"
		"  --var NAME=VALUE      give a placeholder its value; may be repeated\n"
		"  --transaction MODE    auto (default), on or off: is each file one transaction?\n"
		"  --format FORMAT       text (default), gcc, json, sarif, github, gitlab or markdown\n"
		"  --timeout SECONDS     the limit on a statement (default 30), and on --run (default 120)\n"
		"  --pg-config PATH      run the scratch server from this installation\n"
		"\n"
		"Options of lint and check:\n"
		"  --exclude RULE,...    do not report these rules or hazards\n"
		"  --severity RULE=LEVEL give a rule or hazard another severity; may be repeated\n"
		"  --small-tables NAMES  make findings about locks on these tables low\n"
		"  --small-rows COUNT    with a snapshot or --db, the same for tables with fewer rows\n"
		"  --stdin-filepath PATH read standard input as the text of this file\n"
		"  --fail-on SEVERITY    low, medium (default), high or critical\n"
		"\n"
		"Options of rehearse and check:\n"
		"  --seed DATA.sql       use these rows, and not made-up ones\n"
		"\n"
		"Option of lint alone:\n"
		"  --db CONNINFO         take the schema and the tables' sizes from a database\n"
		"\n"
		"Option of check alone:\n"
		"  --queries FILE        the application's statements: SQL, or pg_stat_statements as CSV\n"
		"\n"
		"The nearest .idemkey.json above the files holds the same options.\n"
		"\n"
		"Exit status:\n"
		"  0  nothing is wrong\n"
		"  1  check, lint: a finding at or above --fail-on, or a syntax error;\n"
		"     rehearse: a file fails, double-applies, is stuck or diverges\n"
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
