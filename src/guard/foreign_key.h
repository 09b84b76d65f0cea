/*
 * foreign_key.h
 *		Distinguishing a foreign key's action from the statements that it
 *		causes.
 */
#ifndef IDEMKEY_GUARD_FOREIGN_KEY_H
#define IDEMKEY_GUARD_FOREIGN_KEY_H

#include "fmgr.h"

extern void foreign_key_init(void);
extern bool foreign_key_action_is_running(FunctionCallInfo fcinfo);

#endif /* IDEMKEY_GUARD_FOREIGN_KEY_H */
