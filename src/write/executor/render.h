/*
 * render.h
 *		Turning a statement's rows into jsonb.
 */
#ifndef IDEMKEY_EXECUTOR_RENDER_H
#define IDEMKEY_EXECUTOR_RENDER_H

#include "executor/tuptable.h"
#include "utils/jsonb.h"

/* The columns of a result, in the order that they have in a jsonb object */
typedef struct RowLayout RowLayout;

extern RowLayout *render_layout(TupleDesc descriptor);
extern Jsonb *render_row(TupleTableSlot *row, const RowLayout *layout);

#endif /* IDEMKEY_EXECUTOR_RENDER_H */
