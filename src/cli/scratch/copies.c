/*
 * copies.c
 *		Copies of the scratch cluster: a live one to run, and saved states to
 *		restore.
 *
 * A state is a copy of the whole data directory.  Copying only the database
 * would not restore roles or settings, and a rollback would not restore
 * sequences.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <unistd.h>

#include "cli/base/message.h"
#include "cli/scratch/child.h"
#include "cli/scratch/copies.h"
#include "cli/scratch/mirror.h"
#include "cli/scratch/server.h"

#define NO_STATE (-1)

static const char *live;
static int generation;

/* The saved state that the live copy is equal to, or NO_STATE */
static int current;

static char *
path_of(int state)
{
	return psprintf("%s/%d", scratch_slot()->copies, state);
}

static void
mirror(const char *source, const char *target)
{
	if (child_fork(scratch_slot()->log))
	{
		mirror_directory(source, target, generation);
		_exit(EXIT_SUCCESS);
	}
	if (!child_wait())
		fail("could not copy the scratch cluster\n%s",
			 slot_log(scratch_slot()));
	generation++;
}

void
copies_begin(void)
{
	live = psprintf("%s/live", scratch_slot()->copies);
	generation = 0;
	current = NO_STATE;

	scratch_halt(SIGINT);
	slot_make_copies(scratch_slot());
	mirror(scratch_slot()->data, live);
}

void
copies_end(void)
{
	scratch_halt(SIGQUIT);
	slot_remove_copies(scratch_slot());
}

void
copies_save(int state)
{
	scratch_halt(SIGINT);
	mirror(live, path_of(state));
	current = state;
}

void
copies_restore(int state)
{
	if (current == state)
		return;
	scratch_halt(SIGQUIT);
	mirror(path_of(state), live);
	current = state;
}

PGconn *
copies_connect(const char *database, const char *settings)
{
	PGconn *connection;

	current = NO_STATE;
	if (!child_is_running())
		scratch_launch(live);
	connection = scratch_connect(database, settings);
	if (PQstatus(connection) != CONNECTION_OK)
		fail("could not connect to the scratch server after a migration: %s",
			 PQerrorMessage(connection));
	return connection;
}
