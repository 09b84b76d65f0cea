/*
 * states.c
 *		The copies of the database that a rehearsal works on.
 *
 * Usually each state is a database of one running cluster, copied as a
 * template.  That leaves out what the databases share, such as roles.  So for a
 * migration that changes those, each state is a data directory, and we restart
 * the server to go from one to another.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/base/message.h"
#include "cli/database.h"
#include "cli/rehearsal/states.h"
#include "cli/scratch/child.h"
#include "cli/scratch/mirror.h"
#include "cli/scratch/server.h"

#define FIRST_NAME "postgres"
#define ADMIN_SETTINGS                                                         \
	"-c role=none -c default_transaction_read_only=off -c statement_timeout=0"

/* Unlike ALTER DATABASE, this works while a session is connected. */
static const char rename_query[] =
	"UPDATE pg_database SET datname = $2 WHERE datname = $1";

/* A copy does not get its template's owner, privileges and settings. */
static const char inherit_query[] =
	"WITH model AS (SELECT * FROM pg_database WHERE datname = $1),"
	" copy AS (UPDATE pg_database AS d SET datdba = model.datdba, datacl = model.datacl"
	"  FROM model WHERE d.datname = $2 RETURNING d.oid)"
	" INSERT INTO pg_db_role_setting SELECT copy.oid, setrole, setconfig"
	" FROM pg_db_role_setting, model, copy WHERE setdatabase = model.oid";

static const char *database;
static bool are_clusters;
static State selected;
static bool exists[STATE_COUNT]; /* as a database */
static int generation;			 /* for mirror_directory() */
static PGconn *admin;			 /* to template1; NULL until it is needed */
static PGconn *kept;

/* The socket of the last session that we closed, or -1 */
static int closing = -1;

/* All states are in the live cluster, unless they are clusters themselves. */
static char *
directory_of(State state)
{
	if (state == STATE_CLEAN)
		return psprintf("%s/live", scratch_slot()->copies);
	return psprintf("%s/%d", scratch_slot()->copies, state);
}

static const char *
name_of(State state)
{
	return state == selected ? database : psprintf("idemkey_state_%d", state);
}

/*
 * Wait for a closed session's backend to exit, which closes its socket.  Until
 * then it has its temporary tables and locks, and CREATE DATABASE would sleep
 * for a tenth of a second.
 */
static void
await_exit(void)
{
	struct pollfd backend = {closing, POLLIN};
	char ignored[256];

	if (closing < 0)
		return;
	while (poll(&backend, 1, -1) > 0 &&
		   read(closing, ignored, sizeof(ignored)) > 0)
		continue;
	close(closing);
	closing = -1;
}

/* The last backend exits while the new one starts. */
static PGconn *
connect_to(const char *name, const char *settings)
{
	PGconn *connection;

	if (!child_is_running())
		scratch_launch(directory_of(are_clusters ? selected : STATE_CLEAN));
	connection = scratch_connect(name, settings);
	if (PQstatus(connection) != CONNECTION_OK)
		fail("could not connect to the scratch server after a migration: %s",
			 PQerrorMessage(connection));
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	await_exit();
	return connection;
}

PGconn *
states_connect(const char *settings)
{
	return connect_to(database, settings);
}

void
states_disconnect(PGconn *connection)
{
	await_exit();
	closing = fcntl(PQsocket(connection), F_DUPFD_CLOEXEC, 0);
	PQfinish(connection);
}

/* A migration may have ended a session of ours, or met the time limit. */
static bool
is_alive(PGconn *connection)
{
	/* The first read may get only the server's last words. */
	for (int reads = 0; reads < 2; reads++)
	{
		if (!PQconsumeInput(connection))
			return false;
	}
	return true;
}

void
states_keep(PGconn *connection)
{
	if (kept != NULL)
		states_disconnect(kept);
	kept = connection;
}

PGconn *
states_kept(void)
{
	if (kept != NULL && !is_alive(kept))
		states_keep(NULL);
	await_exit();
	return kept;
}

static void
close_admin(void)
{
	if (admin != NULL)
		states_disconnect(admin);
	admin = NULL;
}

static void
stop_server(int signal_number)
{
	states_keep(NULL);
	close_admin();
	scratch_halt(signal_number);
}

/* Run a command, with two parameters or none. */
static void
administer(const char *command, const char *first, const char *second)
{
	if (admin != NULL && !is_alive(admin))
		close_admin();
	if (admin == NULL)
		admin = connect_to("template1", ADMIN_SETTINGS);
	PQclear(
		database_query(admin, command, (const char *[]){first, second, NULL}));
}

/*
 * Our own names need no quotes.  So we rename the selected database before any
 * command that takes no parameters.  Until the next states_select(), none has
 * the real name.
 */
static void
deselect(void)
{
	State state = selected;

	selected = STATE_COUNT;
	if (state != STATE_COUNT)
		administer(rename_query, database, name_of(state));
}

static void
drop_database(State state)
{
	states_keep(NULL);
	await_exit();
	if (exists[state])
		administer(psprintf("DROP DATABASE %s (FORCE)", name_of(state)), NULL,
				   NULL);
	exists[state] = false;
}

static void
copy_directory(const char *source, State target)
{
	stop_server(SIGINT);
	if (child_fork(scratch_slot()->log))
	{
		mirror_directory(source, directory_of(target), generation);
		_exit(EXIT_SUCCESS);
	}
	if (!child_wait())
		fail("could not copy the scratch cluster\n%s",
			 slot_log(scratch_slot()));
	generation++;
	selected = target;
}

static void
copy_database(State from, State to)
{
	deselect();
	drop_database(to);
	administer(
		psprintf("CREATE DATABASE %s TEMPLATE %s %s", name_of(to),
				 name_of(from),
				 PQserverVersion(admin) >= 150000 ? "STRATEGY file_copy" : ""),
		NULL, NULL);
	administer(inherit_query, name_of(from), name_of(to));
	exists[to] = true;
	states_select(to);
}

void
states_copy(State from, State to)
{
	if (are_clusters)
		copy_directory(directory_of(from), to);
	else
		copy_database(from, to);
}

void
states_select(State state)
{
	if (state == selected)
		return;
	if (are_clusters)
		stop_server(SIGINT);
	else
	{
		deselect();
		administer(rename_query, name_of(state), database);
	}
	selected = state;
}

void
states_reset(bool whole_cluster)
{
	for (State state = STATE_CLEAN + 1; state < STATE_COUNT; state++)
	{
		if (exists[state])
			deselect();
		drop_database(state);
	}
	states_select(STATE_CLEAN);
	are_clusters = whole_cluster;

	/* A migration cannot create a database while we are in its template. */
	close_admin();
}

bool
states_are_clusters(void)
{
	return are_clusters;
}

const char *
states_hand_over(void)
{
	stop_server(SIGINT);
	return directory_of(STATE_CLEAN);
}

const char *
states_database(void)
{
	return database;
}

void
states_rename(const char *name)
{
	administer(rename_query, database, name);
	database = name;
	close_admin();
}

bool
states_rename_once(const char *name)
{
	if (strcmp(database, FIRST_NAME) != 0)
		return false;
	states_rename(name);
	return true;
}

void
states_begin(void)
{
	database = FIRST_NAME;
	are_clusters = false;
	generation = 0;
	memset(exists, false, sizeof(exists));

	scratch_halt(SIGINT);
	slot_make_copies(scratch_slot());
	copy_directory(scratch_slot()->data, STATE_CLEAN);
}

void
states_end(void)
{
	stop_server(SIGQUIT);
	slot_remove_copies(scratch_slot());
}
