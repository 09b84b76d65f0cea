/*
 * endpoint.h
 *		The loopback port on which a migration tool reaches the scratch server.
 */
#ifndef IDEMKEY_CLI_ENDPOINT_H
#define IDEMKEY_CLI_ENDPOINT_H

typedef struct Endpoint
{
	const char *data; /* the server's data directory */
	const char *port;
	const char *database;
	const char *password;
} Endpoint;

/*
 * Restart the server of the stage with a port, and have it write a transcript.
 * Stopping the server closes the port.
 */
extern Endpoint endpoint_open(void);

/* Point this process's PG* and database URL variables at the endpoint. */
extern void endpoint_export(const Endpoint *endpoint);

#endif /* IDEMKEY_CLI_ENDPOINT_H */
