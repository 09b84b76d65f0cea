/*
 * destination.c
 *		Which addresses a fenced process may connect to.
 */
#include "postgres_fe.h"

#include <arpa/inet.h>

#include "cli/base/escape.h"
#include "cli/scratch/destination.h"

#define DNS_PORT 53

/* The C library uses these sockets to look up users and hosts, and to log. */
static const char *const system_sockets[] = {"/dev/log",
											 "/run/nscd/",
											 "/run/systemd/resolve/",
											 "/run/systemd/userdb/",
											 "/var/lib/sss/pipes/nss",
											 "/var/run/nscd/",
											 "/var/run/nslcd/"};

/* Like destination_refusal(), for a Unix socket. */
static const char *
socket_refusal(const char *path, const ScratchAddress *allowed)
{
	/* An abstract socket's name starts with a zero byte. */
	if (path[0] == '\0')
		return psprintf("socket \"@%s\"", valid_utf8(path + 1));
	if (strcmp(path, allowed->socket) == 0)
		return NULL;
	for (int i = 0; i < lengthof(system_sockets); i++)
	{
		if (strncmp(path, system_sockets[i], strlen(system_sockets[i])) == 0)
			return NULL;
	}
	return psprintf("socket \"%s\"", valid_utf8(path));
}

/*
 * Like destination_refusal(), for an IP address.  We allow UDP: connecting a
 * UDP socket sends nothing, and both getaddrinfo() and PostgreSQL 14's
 * statistics collector do it.  We do refuse DNS, so that a migration that names
 * a host has the same result wherever that name resolves.
 */
static const char *
host_refusal(int family, const void *address, in_port_t network_port,
			 bool is_udp, const ScratchAddress *allowed)
{
	int port = ntohs(network_port);
	char host[INET6_ADDRSTRLEN] = "";

	inet_ntop(family, address, host, sizeof(host));
	if (port == DNS_PORT)
		return "a name server";
	if (is_udp ||
		(port == allowed->port && port != 0 && strcmp(host, "127.0.0.1") == 0))
		return NULL;
	return psprintf(family == AF_INET ? "%s:%d" : "[%s]:%d", host, port);
}

const char *
destination_refusal(const Destination *destination,
					const ScratchAddress *allowed)
{
	const struct sockaddr_in *ipv4 = &destination->address.ipv4;
	const struct sockaddr_in6 *ipv6 = &destination->address.ipv6;

	switch (destination->address.any.sa_family)
	{
		case AF_UNIX:
			return socket_refusal(destination->address.local.sun_path, allowed);
		case AF_INET:
			return host_refusal(AF_INET, &ipv4->sin_addr, ipv4->sin_port,
								destination->is_udp, allowed);
		case AF_INET6:
			/* Java gives an IPv4 address in its IPv6 form. */
			if (IN6_IS_ADDR_V4MAPPED(&ipv6->sin6_addr))
				return host_refusal(AF_INET, &ipv6->sin6_addr.s6_addr[12],
									ipv6->sin6_port, destination->is_udp,
									allowed);
			return host_refusal(AF_INET6, &ipv6->sin6_addr, ipv6->sin6_port,
								destination->is_udp, allowed);
		default:
			return NULL;
	}
}
