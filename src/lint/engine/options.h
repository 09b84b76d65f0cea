/*
 * options.h
 *		The options of a run: the object that .idemkey.json holds.
 */
#ifndef IDEMKEY_ENGINE_OPTIONS_H
#define IDEMKEY_ENGINE_OPTIONS_H

#include "lint/engine/json_argument.h"
#include "lint/report/detector.h"

/* Options for one file, which do the same as directives in the file */
typedef struct FileOptions
{
	RuleSet ignored;
	Phase phase;
	const char *recovery;
	bool has_transaction;
	TransactionSetting transaction;
	List *backfilled; /* as in a Script */
} FileOptions;

typedef struct Options
{
	List *variables; /* as in a Script */
	TransactionSetting transaction;
	const Runner *runner; /* NULL unless it is given */
	RuleSet excluded;
	Severity severities[RULE_COUNT];
	SmallTables small;
	List *patterns; /* FilePatterns, the shortest first */
} Options;

extern Options options_read(Jsonb *jsonb);
extern FileOptions options_for_file(const Options *options, const char *name);
extern const Runner *options_read_runner(const Field *field);
extern TransactionSetting options_read_transaction(const Field *field);

#endif /* IDEMKEY_ENGINE_OPTIONS_H */
