/*
 * fence.h
 *		Stopping statements that reach beyond the database of a rehearsal.
 */
#ifndef IDEMKEY_REHEARSAL_FENCE_H
#define IDEMKEY_REHEARSAL_FENCE_H

/*
 * Define the setting idemkey_lint.fence, and install the hooks that it asks
 * for.
 */
extern void fence_init(void);

#endif /* IDEMKEY_REHEARSAL_FENCE_H */
