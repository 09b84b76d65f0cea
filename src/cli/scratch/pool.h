/*
 * pool.h
 *		The cached clusters, each used by one run at a time.
 */
#ifndef IDEMKEY_CLI_POOL_H
#define IDEMKEY_CLI_POOL_H

typedef struct Slot
{
	const char *path;
	const char *data;	/* the cluster's data directory */
	const char *copies; /* holds copies of it during a rehearsal */
	int lock;
	int log; /* open for the children's output */
} Slot;

/* Lock a slot, if possible one that holds the build.  Waits if all are busy. */
extern Slot *slot_claim(const char *build);
extern void slot_release(Slot *slot);

/* Does the slot have a complete cluster that this build made? */
extern bool slot_holds(const Slot *slot, const char *build);
extern void slot_mark_complete(const Slot *slot, const char *build);
extern void slot_mark_broken(const Slot *slot);

/* Discard the cluster, leaving an empty data directory. */
extern void slot_clear(const Slot *slot);

/* Create, or remove, the directory for a rehearsal's copies. */
extern void slot_make_copies(const Slot *slot);
extern void slot_remove_copies(const Slot *slot);

/* Return the end of what children have logged since the slot was claimed. */
extern char *slot_log(const Slot *slot);

#endif /* IDEMKEY_CLI_POOL_H */
