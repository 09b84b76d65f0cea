/*
 * column_extras.h
 *		Noting that a column has something that the model does not keep.
 */
#ifndef IDEMKEY_DDL_COLUMN_EXTRAS_H
#define IDEMKEY_DDL_COLUMN_EXTRAS_H

#include "lint/model/model.h"

/* The table and the name may be NULL. */
extern void column_note_extra(Model *model, const Table *table,
							  const char *name);

extern void apply_comment(Model *model, const CommentStmt *statement);
extern void apply_grant(Model *model, const GrantStmt *statement);
extern void apply_create_statistics(Model *model,
									const CreateStatsStmt *statement);

#endif /* IDEMKEY_DDL_COLUMN_EXTRAS_H */
