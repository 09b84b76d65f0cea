/*
 * fix.h
 *		Writing the SQL that a finding proposes.
 */
#ifndef IDEMKEY_FIX_FIX_H
#define IDEMKEY_FIX_FIX_H

#include "lib/stringinfo.h"

#include "lint/source/script.h"

/*
 * A fix is the SQL of one deploy, or of several that each begin with a line "--
 * deploy N: title".  fix_comment() is safe for any identifier.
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
extern void fix_no_transaction(Fix *fix, const Script *script);
extern const char *dollar_quote(const char *body, const char *tag);

#endif /* IDEMKEY_FIX_FIX_H */
