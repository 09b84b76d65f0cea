/*
 * options.c
 *		Reading the options of a run, and finding those of one file.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/varlena.h"

#include "lint/engine/options.h"
#include "lint/engine/path_pattern.h"
#include "lint/model/step_phase.h"
#include "lint/report/strings.h"

typedef struct FilePattern
{
	List *components;
	FileOptions options;
} FilePattern;

/* Read a transaction setting: "auto", "on", "off" or a boolean. */
TransactionSetting
options_read_transaction(const Field *field)
{
	static const char *const names[] = {[TRANSACTION_AUTO] = "auto",
										[TRANSACTION_ON] = "on",
										[TRANSACTION_OFF] = "off"};

	if (field->value.type == jbvBool)
		return field_boolean(field) ? TRANSACTION_ON : TRANSACTION_OFF;
	return field_choice(field, names, lengthof(names),
						"\"auto\", \"on\", \"off\" or a boolean");
}

/* Return the runner that a field names, or raise an error. */
const Runner *
options_read_runner(const Field *field)
{
	const Runner *named = runner_named(field_string(field));
	List *names = NIL;

	if (named != NULL)
		return named;
	for (const Runner *runner = runners; runner->name; runner++)
		names = lappend(names, unconstify(char *, runner->name));
	field_invalid(field, psprintf("one of %s", join_strings(names, ", ")));
}

/* Like rules_named(), but an unknown name is an error in "field". */
static RuleSet
find_rules(const char *name, const Field *field)
{
	RuleSet named = rules_named(name);

	if (named == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized rule \"%s\" in %s", name, field->path),
				errhint("The view idemkey.lint_rules lists the rules and "
						"their hazards."));
	return named;
}

/* Read a list of rules and hazards as a set of rules. */
static RuleSet
read_rules(const Field *field)
{
	RuleSet rules = 0;

	foreach_ptr (Field, each, field_names(field))
		rules |= find_rules(field_string(each), field);
	return rules;
}

/*
 * Apply the "severity" option to an array indexed by RuleId.  A rule's own
 * entry overrides its hazard's, whichever comes first.  The severity of
 * syntax-error cannot be changed.
 */
static void
read_severities(Severity *severities, const Field *field)
{
	RuleSet settled = RULE_BIT(RULE_SYNTAX_ERROR);

	foreach_ptr (const Field, member, field_members(field))
	{
		RuleSet named = find_rules(member->key, field);
		Severity severity =
			field_choice(member, severity_names, lengthof(severity_names),
						 "\"low\", \"medium\", \"high\" or \"critical\"");

		for (RuleId rule = 0; rule < RULE_COUNT; rule++)
			if (named & ~settled & RULE_BIT(rule))
				severities[rule] = severity;
		if (rule_named(member->key) != NULL)
			settled |= named;
	}
}

static double
read_row_count(const Field *field)
{
	const char *digits = field_scalar(field);

	if (digits[0] == '\0' || digits[strspn(digits, "0123456789")] != '\0')
		field_invalid(field, "a whole number");
	return strtod(digits, NULL);
}

/* Read an object of variables as a List of DefElems. */
static List *
read_variables(const Field *field)
{
	List *variables = NIL;

	foreach_ptr (const Field, member, field_members(field))
	{
		Node *value = (Node *) makeString(field_scalar(member));

		variables =
			lappend(variables, makeDefElem(pstrdup(member->key), value, -1));
	}
	return variables;
}

/*
 * Read names such as "table.column", which may have a schema in front.  "parts"
 * is the number of parts without the schema.  Each name becomes a List of
 * Strings.
 */
static List *
read_dotted_names(const List *fields, int parts, const char *expected)
{
	List *names = NIL;

	foreach_ptr (const Field, field, fields)
	{
		List *words;
		List *name = NIL;

		if (!SplitIdentifierString(field_string(field), '.', &words) ||
			list_length(words) < parts || list_length(words) > parts + 1)
			field_invalid(field, expected);
		foreach_ptr (char, word, words)
			name = lappend(name, makeString(word));
		names = lappend(names, name);
	}
	return names;
}

/* Read a description of how to recover, which must not be blank. */
static const char *
read_recovery(const Field *field)
{
	const char *recovery = field_string(field);

	if (recovery[strspn(recovery, " \t\r\n")] == '\0')
		field_invalid(field, "a description of how to recover");
	return recovery;
}

static void
read_file_option(FileOptions *options, const Field *field)
{
	if (field_is(field, "ignore"))
		options->ignored = read_rules(field);
	else if (field_is(field, "phase"))
		options->phase =
			field_choice(field, phase_names, lengthof(phase_names),
						 "\"expand\", \"migrate\" or \"contract\"");
	else if (field_is(field, "recovery"))
		options->recovery = read_recovery(field);
	else if (field_is(field, "backfilled"))
		options->backfilled = read_dotted_names(field_elements(field), 2,
												"of the form \"table.column\"");
	else if (field_is(field, "transaction"))
	{
		options->transaction = options_read_transaction(field);
		options->has_transaction = true;
	}
	else
		field_unknown(field,
					  "ignore, phase, recovery, transaction and backfilled");
}

/* Read one member of "files": a path pattern and the options for its files. */
static FilePattern *
read_pattern(const Field *field)
{
	FilePattern *pattern = palloc0(sizeof(FilePattern));

	pattern->components = path_components(field->key);
	if (pattern->components == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s does not name a file", field->path));

	foreach_ptr (Field, each, field_members(field))
		read_file_option(&pattern->options, each);
	return pattern;
}

/* Skip a key that only the command reads, and refuse any other. */
static void
check_command_key(const Field *field)
{
	List *keys[2] = {NIL, NIL}; /* ours, and the command's */

#define OPTION(key, flag, commands, only_command)                              \
	if (field_is(field, key))                                                  \
		return;                                                                \
	keys[only_command] = lappend(keys[only_command], key);
#include "lint/engine/options.def"
#undef OPTION
	field_unknown(
		field,
		psprintf("%s and files, and for the command %s and %s",
				 join_strings(keys[0], ", "),
				 join_strings(list_delete_last(list_copy(keys[1])), ", "),
				 (char *) llast(keys[1])));
}

/* Store one top-level member of the options. */
static void
read_option(Options *options, const Field *field)
{
	if (field_is(field, "var") || field_is(field, "vars"))
		options->variables =
			list_concat(options->variables, read_variables(field));
	else if (field_is(field, "transaction"))
		options->transaction = options_read_transaction(field);
	else if (field_is(field, "exclude"))
		options->excluded = read_rules(field);
	else if (field_is(field, "runner"))
		options->runner = options_read_runner(field);
	else if (field_is(field, "severity"))
		read_severities(options->severities, field);
	else if (field_is(field, "small_tables"))
		options->small.names =
			read_dotted_names(field_names(field), 1, "the name of a table");
	else if (field_is(field, "small_rows"))
		options->small.rows = read_row_count(field);
	else if (field_is(field, "files"))
	{
		foreach_ptr (Field, each, field_members(field))
			options->patterns = lappend(options->patterns, read_pattern(each));
	}
	else
		check_command_key(field);
}

/* Read the options argument.  NULL gives the defaults. */
Options
options_read(Jsonb *jsonb)
{
	Options options = {.transaction = TRANSACTION_AUTO};

	for (RuleId rule = 0; rule < RULE_COUNT; rule++)
		options.severities[rule] = lint_rules[rule].severity;
	if (jsonb == NULL)
		return options;

	foreach_ptr (Field, field, field_members(field_root(jsonb, "options")))
		read_option(&options, field);
	return options;
}

/* Apply "top" over a file's options: lists merge, and other values replace. */
static void
overlay(FileOptions *options, const FileOptions *top)
{
	options->ignored |= top->ignored;
	options->backfilled = list_concat(options->backfilled, top->backfilled);
	if (top->phase != PHASE_NONE)
		options->phase = top->phase;
	if (top->recovery != NULL)
		options->recovery = top->recovery;
	if (top->has_transaction)
		options->transaction = top->transaction;
}

/*
 * Combine the options of every pattern that matches a file.  Lists are merged.
 * For other options the longest pattern wins.
 */
FileOptions
options_for_file(const Options *options, const char *name)
{
	FileOptions result = {.transaction = options->transaction};
	List *path = name ? path_components(name) : NIL;

	foreach_ptr (const FilePattern, pattern, options->patterns)
		if (pattern_matches(pattern->components, path))
			overlay(&result, &pattern->options);
	return result;
}
