/*
 * defaults.h
 *		The built-in settings, used where no policy overrides them.
 *
 * "make script" copies these into the view idemkey.policies, in policy.sql.
 */
#ifndef IDEMKEY_DEFAULTS_H
#define IDEMKEY_DEFAULTS_H

#define DEFAULT_RETENTION "24 hours"
#define DEFAULT_TOMBSTONE "7 days"
#define DEFAULT_LEASE "60 seconds"
#define DEFAULT_MAX_ATTEMPTS 1000
#define DEFAULT_RETRY_FOR "23 hours"

/* The longest time between attempts, unless the worker names one */
#define DEFAULT_BACKOFF_SECONDS 300

#endif /* IDEMKEY_DEFAULTS_H */
