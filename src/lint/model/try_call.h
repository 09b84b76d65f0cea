/*
 * try_call.h
 *		Calling a built-in input function on text that may be invalid.
 */
#ifndef IDEMKEY_MODEL_TRY_CALL_H
#define IDEMKEY_MODEL_TRY_CALL_H

extern bool try_call(Oid function, Datum first, Oid second, Datum *result);

#endif /* IDEMKEY_MODEL_TRY_CALL_H */
