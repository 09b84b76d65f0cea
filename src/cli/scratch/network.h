/*
 * network.h
 *		Keeping a child process from connecting to any server but the scratch
 *		server.
 */
#ifndef IDEMKEY_CLI_NETWORK_H
#define IDEMKEY_CLI_NETWORK_H

#include "cli/scratch/destination.h"

/* One process tree of each kind runs at a time. */
typedef enum Fenced
{
	FENCED_SERVER,
	FENCED_TOOL,
	FENCED_COUNT
} Fenced;

/*
 * Get ready to fence children.  Returns NULL, or the reason why this system
 * cannot.  Call this before forking a child that is to be fenced.
 */
extern const char *network_prepare(void);

/* In a child, fence this process and all that it starts, or exit. */
extern void network_fence(Fenced kind, const ScratchAddress *allowed);

/* Name the destinations refused since the last call, or return NULL. */
extern char *network_take_refused(void);

#endif /* IDEMKEY_CLI_NETWORK_H */
