/*
 * copies.h
 *		The copies of the database that a rehearsal works on.
 */
#ifndef IDEMKEY_CLI_COPIES_H
#define IDEMKEY_CLI_COPIES_H

#include "libpq-fe.h"

typedef enum StageCopy
{
	COPY_CLEAN,	 /* each file so far has run once, with no made-up rows */
	COPY_WORK,	 /* with rows; the files on trial run here once */
	COPY_BEFORE, /* COPY_WORK before the file on trial, if that is needed */
	COPY_SPARE,	 /* for whatever else commits */
	COPY_COUNT
} StageCopy;

/* Call this after scratch_claim().  It makes COPY_CLEAN, and connects to it. */
extern PGconn *copies_begin(void);
extern void copies_end(void);

/*
 * Choose whether a copy includes the cluster's roles and settings, which makes
 * it slower to copy.  This discards all copies but COPY_CLEAN.
 */
extern void copies_reset(bool whole_cluster);
extern bool copies_are_clusters(void);

/*
 * Close all other connections before these two. copies_make() selects the copy.
 */
extern void copies_make(StageCopy from, StageCopy to);
extern void copies_select(StageCopy copy);

/* Connect to the selected copy.  settings are as in PGOPTIONS. */
extern PGconn *copies_connect(const char *settings);
extern void copies_disconnect(PGconn *connection);

/*
 * A session in COPY_WORK that stays open until COPY_WORK is copied or
 * replaced.  copies_kept() returns it, or NULL.  Keeping NULL closes it.
 */
extern void copies_keep(PGconn *connection);
extern PGconn *copies_kept(void);

/* Stop the server, and return the data directory of COPY_CLEAN. */
extern const char *copies_hand_over(void);

/* Every copy has this name while it is selected. */
extern const char *copies_database(void);
extern void copies_rename(const char *name);

/* Rename it if it still has its first name, and return whether it had. */
extern bool copies_rename_once(const char *name);

#endif /* IDEMKEY_CLI_COPIES_H */
