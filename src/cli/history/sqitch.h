/*
 * sqitch.h
 *		Sqitch's projects, in which a plan gives the order of the scripts.
 */
#ifndef IDEMKEY_CLI_SQITCH_H
#define IDEMKEY_CLI_SQITCH_H

#include "cli/history/git.h"

/* The path of the plan that a script belongs to, or NULL */
extern const char *sqitch_plan_of(const char *path);

/* The folder of a plan's deploy scripts */
extern const char *sqitch_folder(const char *plan);

/* Replace the files that were asked for with all the scripts of the plan. */
extern void sqitch_complete(History *history);

/* Correct the files' standings by the revision's plan. */
extern void sqitch_compare(Revision *revision, History *history);

#endif /* IDEMKEY_CLI_SQITCH_H */
