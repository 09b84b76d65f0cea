/*
 * suppress.h
 *		Choosing which findings to show.
 */
#ifndef IDEMKEY_ENGINE_SUPPRESS_H
#define IDEMKEY_ENGINE_SUPPRESS_H

#include "lint/report/detector.h"

extern void findings_suppress(Deploy *deploy, List *migrations,
							  RuleSet excluded);

/*
 * If a file was not run, count as used its ignores of the rules that only a run
 * of this statement could fire.
 */
extern void ignores_excuse(Migration *migration, const Step *step);

#endif /* IDEMKEY_ENGINE_SUPPRESS_H */
