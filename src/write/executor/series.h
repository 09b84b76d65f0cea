/*
 * series.h
 *		Running an INSERT many times without starting the executor each time.
 */
#ifndef IDEMKEY_EXECUTOR_SERIES_H
#define IDEMKEY_EXECUTOR_SERIES_H

#include "tcop/dest.h"
#include "utils/plancache.h"
#include "utils/relcache.h"

#include "write/executor/render.h"

typedef struct Series Series;

extern Series *series_begin(Relation table);
extern const RowLayout *series_prepare(Series *series, const char *sql,
									   CachedPlan *plan, ParamListInfo bound);
extern uint64 series_run(Series *series, DestReceiver *receiver);
extern void series_end(Series *series);

#endif /* IDEMKEY_EXECUTOR_SERIES_H */
