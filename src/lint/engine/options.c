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

static RuleSet
read_rules(const Field *field)
{
	RuleSet rules = 0;

	foreach_ptr (Field, each, field_names(field))
	{
		const char *name = field_string(each);
		RuleSet named = rules_named(name);

		if (named == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized rule \"%s\" in %s", name, field->path),
					errhint("The view idemkey.lint_rules lists the rules and "
							"their hazards."));
		rules |= named;
	}
	return rules;
}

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

static List *
read_column_name(const Field *field)
{
	List *parts;
	List *name = NIL;
	ListCell *cell;

	if (!SplitIdentifierString(field_string(field), '.', &parts) ||
		list_length(parts) < 2 || list_length(parts) > 3)
		field_invalid(field, "of the form \"table.column\"");

	foreach (cell, parts)
		name = lappend(name, makeString(lfirst(cell)));
	return name;
}

static List *
read_column_names(const Field *field)
{
	List *names = NIL;

	foreach_ptr (Field, each, field_elements(field))
		names = lappend(names, read_column_name(each));
	return names;
}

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
		options->backfilled = read_column_names(field);
	else if (field_is(field, "transaction"))
	{
		options->transaction = options_read_transaction(field);
		options->has_transaction = true;
	}
	else
		field_unknown(field,
					  "ignore, phase, recovery, transaction and backfilled");
}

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
	else if (field_is(field, "files"))
	{
		foreach_ptr (Field, each, field_members(field))
			options->patterns = lappend(options->patterns, read_pattern(each));
	}
	else
		check_command_key(field);
}

/* NULL gives the defaults. */
Options
options_read(Jsonb *jsonb)
{
	Options options = {.transaction = TRANSACTION_AUTO};

	if (jsonb == NULL)
		return options;

	foreach_ptr (Field, field, field_members(field_root(jsonb, "options")))
		read_option(&options, field);
	return options;
}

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
