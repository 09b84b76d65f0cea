/*
 * config.h
 *		Finding and reading .idemkey.json.
 */
#ifndef IDEMKEY_CLI_CONFIG_H
#define IDEMKEY_CLI_CONFIG_H

#include "cli/base/json.h"

/*
 * Return the absolute path of the configuration for a PATH argument, or NULL.
 */
extern const char *config_find(const char *argument, const char *stdin_path);

/* Read a configuration, and respell its keys as the flags are spelled. */
extern Json *config_read(const char *path);

#endif /* IDEMKEY_CLI_CONFIG_H */
