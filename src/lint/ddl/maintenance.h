/*
 * maintenance.h
 *		TRUNCATE, LOCK, CLUSTER, VACUUM, REINDEX and REFRESH.
 */
#ifndef IDEMKEY_DDL_MAINTENANCE_H
#define IDEMKEY_DDL_MAINTENANCE_H

#include "lint/model/model.h"

extern void apply_truncate(Model *model, TruncateStmt *statement);
extern void apply_lock(Model *model, LockStmt *statement);
extern void apply_cluster(Model *model, ClusterStmt *statement);
extern void apply_vacuum(Model *model, VacuumStmt *statement);
extern void apply_reindex(Model *model, ReindexStmt *statement);
extern void apply_refresh(Model *model, RefreshMatViewStmt *statement);

#endif /* IDEMKEY_DDL_MAINTENANCE_H */
