/*
 * unseen.h
 *		Migrations that the tool was not seen to run.
 */
#ifndef IDEMKEY_CLI_UNSEEN_H
#define IDEMKEY_CLI_UNSEEN_H

#include "cli/base/array.h"

/*
 * Account for the migrations that the tool was not seen to run.  "ran" is the
 * result of cut_transcript(), which we may add to.  "candidates" are all the
 * MigrationFiles in the user's paths.
 */
extern void unseen_account_for(Array *ran, const Array *candidates,
							   bool has_snapshot);

#endif /* IDEMKEY_CLI_UNSEEN_H */
