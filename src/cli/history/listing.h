/*
 * listing.h
 *		The file in which some runners list their migrations.
 */
#ifndef IDEMKEY_CLI_LISTING_H
#define IDEMKEY_CLI_LISTING_H

#include "cli/history/history.h"

typedef struct Listing
{
	const char *name; /* for messages */
	const char *text;
	const History *history;
} Listing;

/*
 * Return a history's Listing, or NULL if its runner takes every file it finds.
 */
extern const Listing *listing_of(const History *history);

extern bool listing_has(const Listing *listing, const MigrationFile *file);

#endif /* IDEMKEY_CLI_LISTING_H */
