/*
 * states.h
 *		The copies of the database that a rehearsal works on.
 */
#ifndef IDEMKEY_CLI_STATES_H
#define IDEMKEY_CLI_STATES_H

#include "libpq-fe.h"

typedef enum State
{
	STATE_CLEAN,  /* each file so far has run once, with no made-up rows */
	STATE_WORK,	  /* with rows; the files on trial run here once */
	STATE_BEFORE, /* STATE_WORK before the file on trial, if that is needed */
	STATE_SPARE,  /* for whatever else commits */
	STATE_COUNT
} State;

/* Call this after scratch_start().  Its database becomes STATE_CLEAN. */
extern void states_begin(void);
extern void states_end(void);

/*
 * Choose whether a state includes the cluster's roles and settings, which makes
 * it slower to copy.  This discards all states but STATE_CLEAN.
 */
extern void states_reset(bool whole_cluster);
extern bool states_are_clusters(void);

/*
 * Close all other connections before these two. states_copy() selects the copy.
 */
extern void states_copy(State from, State to);
extern void states_select(State state);

/* Connect to the selected state.  settings are as in PGOPTIONS. */
extern PGconn *states_connect(const char *settings);
extern void states_disconnect(PGconn *connection);

/*
 * A session in STATE_WORK that stays open until that state is copied or
 * replaced.  states_kept() returns it, or NULL.  Keeping NULL closes it.
 */
extern void states_keep(PGconn *connection);
extern PGconn *states_kept(void);

/* Stop the server, and return the data directory of STATE_CLEAN. */
extern const char *states_hand_over(void);

/* Every state has this name while it is selected. */
extern const char *states_database(void);
extern void states_rename(const char *name);

/* Rename it if it still has its first name, and return whether it had. */
extern bool states_rename_once(const char *name);

#endif /* IDEMKEY_CLI_STATES_H */
