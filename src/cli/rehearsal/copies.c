/*
 * copies.c
 *		The copies of the database that a rehearsal works on.
 *
 * Usually each copy is a database of one running cluster, copied as a
 * template.  That leaves out what the databases share, such as roles.  So for a
 * migration that changes those, each copy is a data directory, and we restart
 * the server to go from one to another.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/base/message.h"
#include "cli/base/query.h"
#include "cli/rehearsal/copies.h"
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
static StageCopy selected;
static bool exists[COPY_COUNT]; /* as a database */
static int generation;			/* for mirror_directory() */
static PGconn *admin;			/* to template1; NULL until it is needed */
static PGconn *kept;

/* The socket of the last session that we closed, or -1 */
static int closing = -1;

/* All copies are in the live cluster, unless they are clusters themselves. */
static char *
directory_of(StageCopy copy)
{
	if (copy == COPY_CLEAN)
		return psprintf("%s/live", scratch_slot()->copies);
	return psprintf("%s/%d", scratch_slot()->copies, copy);
}

/*
 * The selected copy has the real database's name, and the others one of ours.
 */
static const char *
name_of(StageCopy copy)
{
	return copy == selected ? database : psprintf("idemkey_copy_%d", copy);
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
		scratch_launch(directory_of(are_clusters ? selected : COPY_CLEAN));
	connection = scratch_connect(name, settings);
	if (PQstatus(connection) != CONNECTION_OK)
		fail("could not connect to the scratch server after a migration: %s",
			 PQerrorMessage(connection));
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	await_exit();
	return connection;
}

PGconn *
copies_connect(const char *settings)
{
	return connect_to(database, settings);
}

void
copies_disconnect(PGconn *connection)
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
copies_keep(PGconn *connection)
{
	if (kept != NULL)
		copies_disconnect(kept);
	kept = connection;
}

PGconn *
copies_kept(void)
{
	if (kept != NULL && !is_alive(kept))
		copies_keep(NULL);
	await_exit();
	return kept;
}

static void
close_admin(void)
{
	if (admin != NULL)
		copies_disconnect(admin);
	admin = NULL;
}

/* Close our own sessions, and stop the scratch server with this signal. */
static void
stop_server(int signal_number)
{
	copies_keep(NULL);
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
 * command that takes no parameters.  Until the next copies_select(), none has
 * the real name.
 */
static void
deselect(void)
{
	StageCopy copy = selected;

	selected = COPY_COUNT;
	if (copy != COPY_COUNT)
		administer(rename_query, database, name_of(copy));
}

static void
drop_database(StageCopy copy)
{
	copies_keep(NULL);
	await_exit();
	if (exists[copy])
		administer(psprintf("DROP DATABASE %s (FORCE)", name_of(copy)), NULL,
				   NULL);
	exists[copy] = false;
}

/* Make a copy that is a whole cluster, and select it. */
static void
copy_directory(const char *source, StageCopy target)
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

/* Make a copy that is a database of the live cluster, and select it. */
static void
copy_database(StageCopy from, StageCopy to)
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
	copies_select(to);
}

void
copies_make(StageCopy from, StageCopy to)
{
	if (are_clusters)
		copy_directory(directory_of(from), to);
	else
		copy_database(from, to);
}

void
copies_select(StageCopy copy)
{
	if (copy == selected)
		return;
	if (are_clusters)
		stop_server(SIGINT);
	else
	{
		deselect();
		administer(rename_query, name_of(copy), database);
	}
	selected = copy;
}

void
copies_reset(bool whole_cluster)
{
	for (StageCopy copy = COPY_CLEAN + 1; copy < COPY_COUNT; copy++)
	{
		if (exists[copy])
			deselect();
		drop_database(copy);
	}
	copies_select(COPY_CLEAN);
	are_clusters = whole_cluster;

	/* A migration cannot create a database while we are in its template. */
	close_admin();
}

bool
copies_are_clusters(void)
{
	return are_clusters;
}

const char *
copies_hand_over(void)
{
	stop_server(SIGINT);
	return directory_of(COPY_CLEAN);
}

const char *
copies_database(void)
{
	return database;
}

void
copies_rename(const char *name)
{
	administer(rename_query, database, name);
	database = name;
	close_admin();
}

bool
copies_rename_once(const char *name)
{
	if (strcmp(database, FIRST_NAME) != 0)
		return false;
	copies_rename(name);
	return true;
}

/* Copy the cached cluster, start the copy, and connect to it. */
static PGconn *
start_first_copy(void)
{
	generation = 0;
	slot_make_copies(scratch_slot());
	copy_directory(scratch_slot()->data, COPY_CLEAN);
	scratch_launch(directory_of(COPY_CLEAN));
	return scratch_connect(database, NULL);
}

PGconn *
copies_begin(void)
{
	PGconn *connection;

	database = FIRST_NAME;
	are_clusters = false;
	memset(exists, false, sizeof(exists));

	/* If the cached cluster is damaged, as by a power cut, make a new one. */
	if (PQstatus(connection = start_first_copy()) != CONNECTION_OK)
	{
		PQfinish(connection);
		scratch_remake();
		connection = start_first_copy();
	}
	if (PQstatus(connection) != CONNECTION_OK)
		fail("could not start the scratch server\n%s",
			 slot_log(scratch_slot()));
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	return connection;
}

void
copies_end(void)
{
	stop_server(SIGQUIT);
	slot_remove_copies(scratch_slot());
}
