/*
 * pool.c
 *		The cached clusters, each used by one run at a time.
 *
 * A slot is a directory cluster-N in the cache, which is never removed:
 *
 *	lock	flock()ed by the run that uses the slot.  Every child inherits the
 *			lock, so to hold it is to know that no earlier server is alive.
 *	build	names the build that made the cluster.  It is written last and
 *			removed first, so a run that dies leaves nothing that looks usable.
 *	log		the output of initdb and the server
 *	data	the cluster.  It belongs to the server's user, who could lay traps
 *			there for root, so only children change what is inside.
 *	copies	likewise, during a rehearsal.  The next run removes any left over.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/scratch/cache.h"
#include "cli/scratch/child.h"
#include "cli/scratch/installation.h"
#include "cli/scratch/pool.h"

#define SLOT_COUNT 16
#define RETRY_MICROSECONDS 20000
#define UNUSED_SECONDS (30 * 24 * 60 * 60)
#define LOG_BYTES_SHOWN 2000

/* Which slots a run is willing to claim, in the order in which it tries them */
typedef enum Preference
{
	PREFER_SAME_BUILD,
	PREFER_OBSOLETE,
	PREFER_ANY
} Preference;

/* Open a file of the slot, creating it if needed.  Returns its descriptor. */
static int
open_in(const Slot *slot, const char *name, int flags)
{
	const char *path = path_join(slot->path, name);
	int descriptor =
		open(path, flags | O_CREAT | O_NOFOLLOW, S_IRUSR | S_IWUSR);

	if (descriptor < 0)
		fail("could not open \"%s\": %m", path);
	return descriptor;
}

/* Read a file of the slot.  A missing file gives an empty string. */
static char *
read_in(const Slot *slot, const char *name)
{
	FILE *stream = fopen(path_join(slot->path, name), "r");
	StringInfoData text;

	initStringInfo(&text);
	if (stream)
	{
		read_stream(stream, &text, MEGABYTE);
		fclose(stream);
	}
	return text.data;
}

/*
 * Make the Slot of this number, without locking it or creating its directory.
 */
static Slot *
slot_at(const char *cache, int number)
{
	Slot *slot = pg_malloc0(sizeof(Slot));

	slot->path = psprintf("%s/cluster-%d", cache, number);
	slot->data = path_join(slot->path, "data");
	slot->copies = path_join(slot->path, "copies");
	return slot;
}

/* Lock a slot and open its log.  Returns false if another run has the lock. */
static bool
try_lock(Slot *slot)
{
	if (mkdir(slot->path, cache_directory_mode()) != 0 && errno != EEXIST)
		fail("could not create directory \"%s\": %m", slot->path);
	slot->lock = open_in(slot, "lock", O_RDWR);
	if (flock(slot->lock, LOCK_EX | LOCK_NB) != 0)
	{
		if (errno != EWOULDBLOCK)
			fail("could not lock \"%s\": %m", slot->path);
		close(slot->lock);
		return false;
	}
	slot->log = open_in(slot, "log", O_WRONLY | O_TRUNC | O_APPEND);
	return true;
}

void
slot_release(Slot *slot)
{
	close(slot->log);
	close(slot->lock);
	pg_free(slot);
}

bool
slot_holds(const Slot *slot, const char *build)
{
	return strcmp(read_in(slot, "build"), build) == 0 &&
		   access(slot->data, F_OK) == 0;
}

/* Record that the slot's cluster is ready for use, and which build made it. */
void
slot_mark_complete(const Slot *slot, const char *build)
{
	int descriptor = open_in(slot, "build", O_WRONLY | O_TRUNC);

	if (write(descriptor, build, strlen(build)) != strlen(build))
		fail("could not write to \"%s\": %m", slot->path);
	close(descriptor);
}

/* Make later runs discard the slot's cluster. */
void
slot_mark_broken(const Slot *slot)
{
	if (unlink(path_join(slot->path, "build")) != 0 && errno != ENOENT)
		fail("could not write to \"%s\": %m", slot->path);
}

/*
 * Remove a directory tree, as the server's user.  Returns true if it is gone.
 */
static bool
remove_directory(const Slot *slot, const char *path)
{
	if (rmdir(path) == 0 || errno == ENOENT)
		return true;
	if (child_fork(slot->log))
		_exit(rmtree(path, false) ? EXIT_SUCCESS : EXIT_FAILURE);
	child_wait();
	return rmdir(path) == 0;
}

/* Replace a directory by an empty one that the server's user owns. */
static void
make_empty_directory(const Slot *slot, const char *path)
{
	if (!remove_directory(slot, path))
		fail("could not remove directory \"%s\": %m\n%s", path, slot_log(slot));
	if (mkdir(path, S_IRWXU) != 0)
		fail("could not create directory \"%s\": %m", path);
	child_give_directory(path);
}

void
slot_clear(const Slot *slot)
{
	slot_mark_broken(slot);
	make_empty_directory(slot, slot->data);
}

void
slot_make_copies(const Slot *slot)
{
	make_empty_directory(slot, slot->copies);
}

void
slot_remove_copies(const Slot *slot)
{
	remove_directory(slot, slot->copies);
}

char *
slot_log(const Slot *slot)
{
	char *log = read_in(slot, "log");

	while (strlen(log) > LOG_BYTES_SHOWN && strchr(log, '\n'))
		log = strchr(log, '\n') + 1;
	return log;
}

/*
 * Is the slot's cluster from an old build, or long unused?  Every run truncates
 * the log, so its modification time is that of the last use.
 */
static bool
is_obsolete(const Slot *slot)
{
	struct stat log;

	return !build_is_installed(read_in(slot, "build")) ||
		   stat(path_join(slot->path, "log"), &log) != 0 ||
		   time(NULL) - log.st_mtime > UNUSED_SECONDS;
}

static void
remove_obsolete_clusters(const char *cache)
{
	for (int number = 0; number < SLOT_COUNT; number++)
	{
		Slot *slot = slot_at(cache, number);

		if (access(slot->data, F_OK) == 0 && is_obsolete(slot) &&
			try_lock(slot))
		{
			slot_mark_broken(slot);
			remove_directory(slot, slot->data);
			remove_directory(slot, slot->copies);
			slot_release(slot);
		}
		else
			pg_free(slot);
	}
}

/*
 * Lock a slot that meets the preference, or return NULL.  A slot can change
 * before we lock it, so the caller must check again what it holds.
 */
static Slot *
try_claim(const char *cache, const char *build, Preference preference)
{
	for (int number = 0; number < SLOT_COUNT; number++)
	{
		Slot *slot = slot_at(cache, number);

		if ((preference == PREFER_ANY || slot_holds(slot, build) ||
			 (preference == PREFER_OBSOLETE && is_obsolete(slot))) &&
			try_lock(slot))
			return slot;
		pg_free(slot);
	}
	return NULL;
}

Slot *
slot_claim(const char *build)
{
	const char *cache = cache_directory();
	Slot *slot = try_claim(cache, build, PREFER_SAME_BUILD);

	if (slot == NULL)
		slot = try_claim(cache, build, PREFER_OBSOLETE);
	while (slot == NULL && (slot = try_claim(cache, build, PREFER_ANY)) == NULL)
		pg_usleep(RETRY_MICROSECONDS);
	slot_remove_copies(slot);
	remove_obsolete_clusters(cache);
	return slot;
}
