/*
 * idemkey.c
 *		Start-up and settings of the library, and its entry points to the
 *		linter.
 *
 * The library is usually loaded by the first call that needs it, in the middle
 * of a transaction, so nothing installed here may assume that it has seen the
 * transaction begin.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "compat.h"
#include "guard/foreign_key.h"
#include "key/json.h"
#include "ledger/durable.h"
#include "ledger/schedule.h"
#include "ledger/stats.h"
#include "ledger/table.h"
#include "ledger/worker.h"
#include "once/catalog.h"
#include "once/claim_state.h"
#include "once/remote.h"
#include "outside/advance.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/*
 * The linter is a separate library, so that a server which preloads this one
 * does not load the linter too.  The linter's SQL functions are declared
 * against this library, as they were in 0.1.0, and each forwards its call.
 */
#define FORWARD_TO_LINTER(name)                                                \
	PG_FUNCTION_INFO_V1(name);                                                 \
	Datum name(PG_FUNCTION_ARGS)                                               \
	{                                                                          \
		return ((PGFunction) load_external_function(                           \
			"$libdir/idemkey_lint", #name, true, NULL))(fcinfo);               \
	}

FORWARD_TO_LINTER(idemkey_lint)
FORWARD_TO_LINTER(idemkey_lint_files)
FORWARD_TO_LINTER(idemkey_list_lint_rules)
FORWARD_TO_LINTER(idemkey_list_statements)

static void
define_settings(void)
{
	DefineCustomStringVariable(
		"idemkey.scope", "Sets the scope of keyed calls that do not pass one.",
		NULL, &idemkey_scope, "", PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomStringVariable(
		"idemkey.namespace",
		"Sets the name from which downstream keys are derived.", NULL,
		&idemkey_namespace, "", PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"idemkey.nowait",
		"Refuses a keyed call whose key is in flight, instead of waiting.",
		NULL, &idemkey_nowait, false, PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"idemkey.max_size", "Sets the maximum size of a request or a result.",
		NULL, &idemkey_max_size, JSON_DEFAULT_MAX_SIZE, 1, JSON_MAX_MAX_SIZE,
		PGC_SUSET, GUC_UNIT_BYTE, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"idemkey.purge_interval",
		"Sets the time between purges by the background worker.",
		"Zero turns the worker off.", &idemkey_purge_interval, 60 * 1000, 0,
		INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	define_settings();
	own_tables_init();
	durable_init();
	schedule_init();
	claim_state_init();
	keyed_init();
	catalog_init();
	remote_init();
	foreign_key_init();
	MarkGUCPrefixReserved("idemkey");

	if (process_shared_preload_libraries_in_progress)
	{
		stats_preload();
		worker_preload();
	}
}
