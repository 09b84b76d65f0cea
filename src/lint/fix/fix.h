/*
 * fix.h
 *		Writing the SQL that a finding proposes.
 */
#ifndef IDEMKEY_FIX_FIX_H
#define IDEMKEY_FIX_FIX_H

#include "lib/stringinfo.h"

#include "lint/source/script.h"

#define FIX_DEPLOY "-- deploy "
#define FIX_RUNNER_LOCK                                                        \
	"Set postgresql.transactional.lock=false for Flyway, or the build waits forever for Flyway's own lock."
#define FIX_NO_TRANSACTION                                                     \
	"-- Turn the runner's transaction off for this file, and name the runner with --runner."

/*
 * A fix is the SQL of one deploy, or of several that each begin with a line "--
 * deploy N: title".  runner_files.c adapts it to the runner afterwards.
 * fix_comment() is safe for any identifier.
 */
typedef struct Fix
{
	StringInfoData text;
	int deploys;
} Fix;

extern Fix fix_begin(void);
extern void fix_deploy(Fix *fix, const char *title, ...)
	pg_attribute_printf(2, 3);
extern void fix_comment(Fix *fix, const char *format, ...)
	pg_attribute_printf(2, 3);
extern void fix_sql(Fix *fix, const char *format, ...)
	pg_attribute_printf(2, 3);
extern void fix_no_transaction(Fix *fix);
extern const char *fix_prepare_build(Fix *fix, const Script *script,
									 const char *index, bool if_not_exists);
extern const char *fix_as_advice(const char *preface, const char *fix);
extern const char *fix_as_quotation(const char *preface, const char *lines);
extern const char *later_transaction(const Script *script);
extern const char *dollar_quote(const char *body, const char *tag);

#endif /* IDEMKEY_FIX_FIX_H */
