/*
 * cascade.h
 *		Telling a foreign key's action from the statements that it sets off.
 */
#ifndef IDEMKEY_CASCADE_H
#define IDEMKEY_CASCADE_H

#include "executor/execdesc.h"

extern void cascade_note_query(const QueryDesc *query, int eflags);
extern bool cascade_is_running(FunctionCallInfo fcinfo);

#endif /* IDEMKEY_CASCADE_H */
