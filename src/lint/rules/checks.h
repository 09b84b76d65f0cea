/*
 * checks.h
 *		Declares each check that checks.def lists.
 */
#ifndef IDEMKEY_RULES_CHECKS_H
#define IDEMKEY_RULES_CHECKS_H

#include "lint/report/check.h"

#define CHECK(name) extern const Check name##_check;
#include "lint/rules/checks.def"
#undef CHECK

#endif /* IDEMKEY_RULES_CHECKS_H */
