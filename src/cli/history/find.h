/*
 * find.h
 *		Finding the migrations that paths stand for, and those around them.
 */
#ifndef IDEMKEY_CLI_FIND_H
#define IDEMKEY_CLI_FIND_H

#include "cli/history/history.h"

/* How find_histories() reads its paths */
typedef struct Search
{
	const char *stdin_path; /* the file that "-" stands for; may be NULL */
	const Runner *runner;	/* NULL to find each folder's own */

	/* Leave out files whose extension is not SQL's, as from a shell's "*"? */
	bool skip_others;

	/* Take files of every kind, for --run to choose from? */
	bool takes_all;
} Search;

/* Return an Array of History.  "-" is standard input. */
extern Array find_histories(const Array *paths, const Search *search);

#endif /* IDEMKEY_CLI_FIND_H */
