/*
 * leaks.h
 *		Settings that outlive their file, under a runner that keeps its session.
 */
#ifndef IDEMKEY_DDL_LEAKS_H
#define IDEMKEY_DDL_LEAKS_H

#include "lint/model/state.h"

/* The name of each setting, as SET takes it */
extern const char *const leak_names[LEAK_COUNT];

/*
 * Note a change to "settings". NULL is RESET ALL as a name, and RESET as a
 * value.
 */
extern void leaks_note_setting(Model *model, Settings *settings,
							   const char *name, const char *value);

/* Has the current step moved one of those settings off its default? */
extern bool leaks_step_sets(const Model *model);

/* Set the current step's "leak", if it depends on one. */
extern void leaks_end_step(Model *model);

/* Remember what the current file leaves for the next. */
extern void leaks_end_file(Model *model);

/* These describe the current file, once its last statement is applied. */

/* Return where it set something that will reach the next file, or line 0. */
extern Place leaks_place(const Model *model, Leak leak);

/*
 * Return where it set a search path on which its runner will not find the
 * version table, or line 0.  Sets *is_certain unless that rests on a guess.
 */
extern Place leaks_hidden_table(Model *model, bool *is_certain);

#endif /* IDEMKEY_DDL_LEAKS_H */
