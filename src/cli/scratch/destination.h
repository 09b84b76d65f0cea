/*
 * destination.h
 *		Which addresses a fenced process may connect to.
 */
#ifndef IDEMKEY_CLI_DESTINATION_H
#define IDEMKEY_CLI_DESTINATION_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Where the scratch server listens */
typedef struct ScratchAddress
{
	int port; /* on 127.0.0.1, or 0 if it has only its socket */
	char socket[MAXPGPATH];
} ScratchAddress;

/* The arguments of a connect().  The address ends with a zero byte. */
typedef struct Destination
{
	bool is_udp;
	union
	{
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
		struct sockaddr_storage space;
	} address;
} Destination;

/* Return NULL if the destination is allowed, or else its name for a message. */
extern const char *destination_refusal(const Destination *destination,
									   const ScratchAddress *allowed);

#endif /* IDEMKEY_CLI_DESTINATION_H */
