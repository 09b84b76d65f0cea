/*
 * try_call.h
 *		Asking a built-in type to read something that may be wrong.
 */
#ifndef IDEMKEY_MODEL_TRY_CALL_H
#define IDEMKEY_MODEL_TRY_CALL_H

extern bool try_call(Oid function, Datum first, Oid second, Datum *result);

#endif /* IDEMKEY_MODEL_TRY_CALL_H */
