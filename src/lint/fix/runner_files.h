/*
 * runner_files.h
 *		Writing a fix as the files that the migration's runner needs.
 */
#ifndef IDEMKEY_FIX_RUNNER_FILES_H
#define IDEMKEY_FIX_RUNNER_FILES_H

#include "lint/report/detector.h"

extern bool runner_can_go_bare(const Runner *runner);
extern const char *fix_for_runner(const Site *site, RuleId rule,
								  const char *fix);

#endif /* IDEMKEY_FIX_RUNNER_FILES_H */
