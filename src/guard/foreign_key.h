/*
 * foreign_key.h
 *		Telling a foreign key's action from the statements that it sets off.
 */
#ifndef IDEMKEY_GUARD_FOREIGN_KEY_H
#define IDEMKEY_GUARD_FOREIGN_KEY_H

#include "fmgr.h"

extern void foreign_key_init(void);
extern bool foreign_key_action_is_running(FunctionCallInfo fcinfo);

#endif /* IDEMKEY_GUARD_FOREIGN_KEY_H */
