/*
 * catalog.c
 *		Noticing changes to the catalogs, after which a check that has passed
 *		must be made again.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "once/catalog.h"

static uint64 generation;

static void
count_table_change(Datum arg, Oid table)
{
	generation++;
}

static void
count_row_change(Datum arg, int cache, uint32 hash)
{
	generation++;
}

void
catalog_init(void)
{
	CacheRegisterRelcacheCallback(count_table_change, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHOID, count_row_change, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, count_row_change, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, count_row_change, (Datum) 0);
	CacheRegisterSyscacheCallback(PROCOID, count_row_change, (Datum) 0);
}

/*
 * Return a counter that advances whenever this backend learns of a change to a
 * table, role, membership, schema or function.
 */
uint64
catalog_generation(void)
{
	return generation;
}
