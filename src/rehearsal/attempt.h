/*
 * attempt.h
 *		Trying something that the server may refuse.
 */
#ifndef IDEMKEY_REHEARSAL_ATTEMPT_H
#define IDEMKEY_REHEARSAL_ATTEMPT_H

/*
 * Call a function in a subtransaction, and return its error or NULL.  Its work
 * is rolled back unless it succeeds and "keep" is set.
 */
extern ErrorData *attempt(void (*function)(void *), void *arg, bool keep);

#endif /* IDEMKEY_REHEARSAL_ATTEMPT_H */
