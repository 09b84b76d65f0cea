/*
 * config.h
 *		Finding and reading .idemkey.json.
 */
#ifndef IDEMKEY_CLI_CONFIG_H
#define IDEMKEY_CLI_CONFIG_H

#include "cli/base/json.h"

/* The absolute path of the one that governs a PATH argument, or NULL */
extern const char *config_find(const char *argument);

/* An object, whose keys are spelled as the flags are */
extern Json *config_read(const char *path);

#endif /* IDEMKEY_CLI_CONFIG_H */
