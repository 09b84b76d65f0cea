/*
 * server.c
 *		A private PostgreSQL server that lasts no longer than the command.
 *
 * We start the postmaster as our own child.  That is quicker than pg_ctl, and
 * lets child.c stop it when we exit.  Its Unix socket is in its data directory.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/string.h"

#include "cli/base/array.h"
#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/scratch/child.h"
#include "cli/scratch/installation.h"
#include "cli/scratch/server.h"

/* With no TCP port, this only names the socket. */
#define USUAL_PORT "5432"
#define SOCKET_NAME ".s.PGSQL.%s"

/* A server that has not answered in two minutes never will. */
#define POLL_MICROSECONDS 2000
#define MAX_POLLS 60000

extern char **environ; /* NOLINT(readability-redundant-declaration) */

static const char *const settings[] = {
	"--listen_addresses=",
	"--unix_socket_directories=.",
	"--unix_socket_permissions=0700",

	/* Start and stop quickly, with no more processes than it takes. */
	"--fsync=off",
	"--shared_buffers=16MB",
	"--max_connections=10",
	"--autovacuum=off",
	"--jit=off",
	"--wal_level=minimal",
	"--max_wal_senders=0",
	"--max_logical_replication_workers=0",

	/* A custom plan would keep a copy of the files, as a constant. */
	"--plan_cache_mode=force_generic_plan",

	/* If a process is killed, leave nothing running and nothing in /dev/shm. */
	"--restart_after_crash=off",
	"--dynamic_shared_memory_type=mmap",
#ifdef __linux__
	"--client_connection_check_interval=100ms",
#endif
};

static Installation installation;
static Slot *slot;
static const char *running; /* the data directory in use */
static const char *port;

/* How a server that runs migrations is kept from reaching other servers */
static enum
{
	ISOLATION_NONE,
	ISOLATION_BY_KERNEL,
	ISOLATION_BY_LIBRARY
} isolation;

char **
hide_pg_variables(void)
{
	char **before = environ;
	Array kept = {0};

	for (char **variable = environ; *variable; variable++)
	{
		if (strncmp(*variable, "PG", 2) != 0)
			array_append(&kept, *variable);
	}
	array_append(&kept, NULL);
	environ = (char **) kept.items;
	return before;
}

/* Empty the slot, and run initdb in it. */
static void
create_cluster(void)
{
	const char *argv[] = {path_join(installation.bindir, "initdb"),
						  "--pgdata",
						  slot->data,
						  "--username",
						  SUPERUSER,
						  "--auth=trust",
						  "--encoding=UTF8",
						  "--no-locale",
						  "--no-sync",
						  "--wal-segsize=1",
						  NULL};

	slot_clear(slot);
	if (child_fork(slot->log))
	{
		/* Keep only initdb's errors. */
		dup2(open(DEVNULL, O_WRONLY), STDOUT_FILENO);
		hide_pg_variables();
		child_execute(argv);
	}
	if (!child_wait())
		fail("could not create a scratch cluster in \"%s\"\n%s%s", slot->data,
			 slot_log(slot),
			 geteuid() == 0 ? "The server runs as user \"nobody\", who must be "
							  "able to reach its programs and the cache."
							: "");
}

void
scratch_isolate(void)
{
	isolation =
		network_prepare() == NULL ? ISOLATION_BY_KERNEL : ISOLATION_BY_LIBRARY;
}

ScratchAddress
scratch_address(void)
{
	ScratchAddress address = {
		strcmp(port, USUAL_PORT) != 0 ? strtoint(port, NULL, 10) : 0};

	snprintf(address.socket, sizeof(address.socket), "%s/" SOCKET_NAME, running,
			 port);
	return address;
}

/*
 * In the postmaster's process, block connections to other servers.  Where the
 * kernel cannot do that, we add arguments so that our library refuses the
 * functions that are known to connect: see rehearsal/fence.c.
 */
static void
isolate(Array *argv)
{
	ScratchAddress own = scratch_address();

	if (isolation == ISOLATION_BY_KERNEL)
		network_fence(FENCED_SERVER, &own);
	else if (isolation == ISOLATION_BY_LIBRARY)
	{
		array_append(argv, "--session_preload_libraries=idemkey_lint");
		array_append(argv, "--idemkey_lint.isolated=on");
	}
}

void
scratch_launch_with(const char *data, const char *own_port,
					const char *const *own_settings)
{
	Array argv = {0};

	running = data;
	port = own_port;
	if (!child_fork(slot->log))
		return;

	/*
	 * We hold the slot, so any lock files are from a server that was killed.
	 * Its process ID may have been reused, which would stop ours from starting.
	 */
	unlink(path_join(running, "postmaster.pid"));
	unlink(path_join(running, psprintf(SOCKET_NAME ".lock", port)));

	/* Discard any rehearsed ALTER SYSTEM, which could also prevent a start. */
	unlink(path_join(running, "postgresql.auto.conf"));

	array_append(&argv, path_join(installation.bindir, "postgres"));
	array_append(&argv, "-D");
	array_append(&argv, running);
	for (int i = 0; i < lengthof(settings); i++)
		array_append(&argv, settings[i]);

	/* A rehearsal may create a whole schema in one transaction. */
	if (running != slot->data)
		array_append(&argv, "--max_locks_per_transaction=1024");
	array_append(&argv, psprintf("--port=%s", port));
	while (*own_settings != NULL)
		array_append(&argv, *own_settings++);
	isolate(&argv);
	array_append(&argv, NULL);
	hide_pg_variables();
	child_execute((const char *const *) argv.items);
}

/*
 * Start the postmaster on a data directory, without waiting until it is ready.
 */
void
scratch_launch(const char *data)
{
	scratch_launch_with(data, USUAL_PORT, (const char *[]){NULL});
}

/*
 * Return the "host" by which libpq can reach the socket.  A socket's path is
 * limited to about 100 bytes, and libpq splits it at commas.  If the path will
 * not do, we open the directory and name it through /proc/self/fd; the caller
 * must close *descriptor.
 */
static const char *
socket_directory(int *descriptor)
{
	struct sockaddr_un address;

	*descriptor = -1;
	if (strlen(psprintf("%s/" SOCKET_NAME, running, port)) <
			sizeof(address.sun_path) &&
		strchr(running, ',') == NULL)
		return running;
	if (access("/proc/self/fd", F_OK) != 0)
		fail("\"%s\" cannot hold a socket\n"
			 "Set IDEMKEY_CACHE_DIR to a short path with no comma.",
			 running);
	*descriptor = open(running, O_RDONLY | O_DIRECTORY);
	return psprintf("/proc/self/fd/%d", *descriptor);
}

/*
 * Connect once.  Sets *starting if the server is not yet accepting connections.
 */
static PGconn *
try_connect(const char *database, const char *options, bool *starting)
{
	static const char *const keywords[] = {
		"host",	   "port", "user", "password", "dbname", "client_encoding",
		"options", NULL};
	int directory;

	/* Give a password, though none is needed, so that ~/.pgpass is not read. */
	const char *values[] = {socket_directory(&directory),
							port,
							SUPERUSER,
							"none",
							database,
							"UTF8",
							options,
							NULL};
	char **environment = hide_pg_variables();
	PGconn *connection = PQconnectdbParams(keywords, values, false);

	*starting = PQstatus(connection) != CONNECTION_OK &&
				PQpingParams(keywords, values, false) != PQPING_OK;
	environ = environment;
	if (directory >= 0)
		close(directory);
	return connection;
}

PGconn *
scratch_connect(const char *database, const char *options)
{
	bool starting;
	PGconn *connection = try_connect(database, options, &starting);

	for (int i = 0; i < MAX_POLLS && starting && child_is_running(); i++)
	{
		PQfinish(connection);
		pg_usleep(POLL_MICROSECONDS);
		connection = try_connect(database, options, &starting);
	}
	if (PQstatus(connection) == CONNECTION_OK)
		return connection;

	/*
	 * The server may have become ready between the last attempt and its ping.
	 */
	PQfinish(connection);
	return try_connect(database, options, &starting);
}

/* Signal the postmaster and wait for it to exit.  We keep the slot. */
void
scratch_halt(int signal_number)
{
	child_signal(signal_number);
	child_wait();
}

/* Start the cached cluster and connect to it.  Returns NULL on failure. */
static PGconn *
start_cluster(void)
{
	PGconn *connection;

	scratch_launch(slot->data);
	connection = scratch_connect("postgres", NULL);
	if (PQstatus(connection) == CONNECTION_OK)
		return connection;
	PQfinish(connection);
	scratch_halt(SIGINT);
	return NULL;
}

/* Create a cluster with the extension, start it, and connect to it. */
static PGconn *
start_new_cluster(void)
{
	PGconn *connection;
	PGresult *result;

	create_cluster();
	if ((connection = start_cluster()) == NULL)
		fail("could not start the scratch server\n%s", slot_log(slot));

	/* Install in a schema of its own, to leave "public" to the migrations. */
	result = PQexec(connection, "CREATE SCHEMA idemkey;"
								"CREATE EXTENSION idemkey SCHEMA idemkey");
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
		fail("could not create the extension on the scratch server\n%s",
			 PQerrorMessage(connection));
	PQclear(result);
	slot_mark_complete(slot, installation.build);
	return connection;
}

/* Claim a slot.  Returns whether it has a cluster for this installation. */
static bool
claim(const char *pg_config)
{
	isolation = ISOLATION_NONE;
	installation = installation_find(pg_config);
	slot = slot_claim(installation.build);
	return slot_holds(slot, installation.build);
}

PGconn *
scratch_start(const char *pg_config)
{
	/* If the cached cluster is damaged, as by a power cut, make a new one. */
	PGconn *connection = claim(pg_config) ? start_cluster() : NULL;

	return connection ? connection : start_new_cluster();
}

void
scratch_claim(const char *pg_config)
{
	if (!claim(pg_config))
		scratch_remake();
}

void
scratch_remake(void)
{
	scratch_halt(SIGQUIT);
	PQfinish(start_new_cluster());
	scratch_halt(SIGINT);
}

const Slot *
scratch_slot(void)
{
	return slot;
}

void
scratch_distrust(void)
{
	slot_mark_broken(slot);
}

/* Shut the server down, and release its slot. */
void
scratch_stop(void)
{
	scratch_halt(SIGINT);
	slot_release(slot);
	slot = NULL;
}
