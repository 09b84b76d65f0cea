/*
 * prisma.h
 *		Finding which version of Prisma a project uses.
 */
#ifndef IDEMKEY_CLI_PRISMA_H
#define IDEMKEY_CLI_PRISMA_H

#include "lint/source/runners.h"

/* Return the Prisma that runs a folder, and set *why to how we know. */
extern const Runner *prisma_of(const char *folder, const char **why);

#endif /* IDEMKEY_CLI_PRISMA_H */
