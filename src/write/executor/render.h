/*
 * render.h
 *		Turning a statement's rows into jsonb.
 */
#ifndef IDEMKEY_EXECUTOR_RENDER_H
#define IDEMKEY_EXECUTOR_RENDER_H

#include "executor/tuptable.h"
#include "utils/jsonb.h"

extern Jsonb *render_row(TupleTableSlot *row, TupleDesc descriptor);

#endif /* IDEMKEY_EXECUTOR_RENDER_H */
