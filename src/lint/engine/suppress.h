/*
 * suppress.h
 *		Choosing which findings to show.
 */
#ifndef IDEMKEY_ENGINE_SUPPRESS_H
#define IDEMKEY_ENGINE_SUPPRESS_H

#include "lint/report/detector.h"

extern void findings_suppress(Deploy *deploy, List *migrations,
							  RuleSet excluded);

#endif /* IDEMKEY_ENGINE_SUPPRESS_H */
