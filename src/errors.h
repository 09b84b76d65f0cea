/*
 * errors.h
 *		The SQLSTATEs of class IK.  docs/errors.md says what a client should do
 *		about each.
 */
#ifndef IDEMKEY_ERRORS_H
#define IDEMKEY_ERRORS_H

#define ERRCODE_IDEMKEY_MISMATCH MAKE_SQLSTATE('I', 'K', '0', '0', '1')
#define ERRCODE_IDEMKEY_IN_FLIGHT MAKE_SQLSTATE('I', 'K', '0', '0', '2')
#define ERRCODE_IDEMKEY_EXPIRED MAKE_SQLSTATE('I', 'K', '0', '0', '3')
#define ERRCODE_IDEMKEY_POLICY MAKE_SQLSTATE('I', 'K', '0', '0', '4')
#define ERRCODE_IDEMKEY_UNKEYED MAKE_SQLSTATE('I', 'K', '0', '0', '5')
#define ERRCODE_IDEMKEY_TRANSITION MAKE_SQLSTATE('I', 'K', '0', '0', '6')
#define ERRCODE_IDEMKEY_CLAIM MAKE_SQLSTATE('I', 'K', '0', '0', '7')
#define ERRCODE_IDEMKEY_CANCELLED MAKE_SQLSTATE('I', 'K', '0', '0', '8')

#endif /* IDEMKEY_ERRORS_H */
