/*
 * options.c
 *		Reading the command's flags, and merging them with a configuration
 *		file.
 *
 * We validate only the options that the command itself uses.  The server
 * validates the rest.
 */
#include "postgres_fe.h"

#include <limits.h>

#include "getopt_long.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/config.h"
#include "cli/options.h"
#include "cli/report/formats.h"
#include "cli/usage.h"

#define LINTING (COMMAND_LINT | COMMAND_CHECK)
#define RUNNING (COMMAND_REHEARSE | COMMAND_CHECK)
#define READING (LINTING | RUNNING)
#define ANY_COMMAND (READING | COMMAND_SNAPSHOT)

/* In seconds, for a statement and for the command of --run */
#define DEFAULT_TIMEOUT 30
#define DEFAULT_RUN_TIMEOUT 120

/*
 * getopt_long() returns a flag's "val", which is the Commands that accept it.
 */
static const struct option flag_table[] = {
#define OPTION(key, flag, commands, own)                                       \
	{flag, required_argument, NULL, commands},
#define SWITCH(key, flag, commands) {flag, no_argument, NULL, commands},
#include "lint/engine/options.def"
#undef OPTION
	{STDIN_FLAG, required_argument, NULL, LINTING},
	{"help", no_argument, NULL, 'h'},
	{NULL},
};

/*
 * Return an object's member, first adding an empty one of this kind if needed.
 */
static Json *
container(Json *object, const char *key, JsonKind kind)
{
	Json *found = json_get(object, key);

	return found ? found : json_set(object, key, json_make(kind, NULL));
}

/* Fail unless "name" is a rule or a hazard.  "flag" is for the message. */
static void
check_rule(const char *name, const char *flag)
{
	if (rules_named(name) == 0)
		fail("unrecognized rule \"%s\" in --%s\n"
			 "\"idemkey explain\" lists the rules.",
			 name, flag);
}

/* Add the comma-separated names of --exclude to a JSON array. */
static void
add_exclusions(Json *rules, const char *list)
{
	for (char *name = strtok(pg_strdup(list), ", "); name;
		 name = strtok(NULL, ", "))
	{
		check_rule(name, "exclude");
		array_append(&rules->children, json_make(JSON_STRING, name));
	}
}

/* Set a member from "key=value", and return it.  "usage" is for an error. */
static const Json *
add_assignment(Json *object, const char *assignment, const char *usage)
{
	const char *equals = strchr(assignment, '=');

	if (equals == NULL || equals == assignment)
		fail("--%s must be %s, not \"%s\"", object->key, usage, assignment);
	return json_set(object, pnstrdup(assignment, equals - assignment),
					json_make(JSON_STRING, equals + 1));
}

/* Add the comma-separated RULE=LEVEL pairs of --severity to a JSON object. */
static void
add_severities(Json *severities, const char *list)
{
	for (char *each = strtok(pg_strdup(list), ", "); each;
		 each = strtok(NULL, ", "))
	{
		const Json *member = add_assignment(severities, each, "RULE=SEVERITY");
		Severity severity;

		check_rule(member->key, "severity");
		if (!severity_named(member->text, &severity))
			fail("--severity must be low, medium, high or critical, not \"%s\"",
				 member->text);
	}
}

/* Store one flag in "flags".  "value" is NULL for a flag that takes none. */
static void
add_flag(Json *flags, const char *name, const char *value)
{
	if (strcmp(name, "transaction") == 0 && strcmp(value, "auto") != 0 &&
		strcmp(value, "on") != 0 && strcmp(value, "off") != 0)
		fail("--transaction must be auto, on or off, not \"%s\"", value);

	if (strcmp(name, "queries") == 0 && json_get(flags, name) != NULL)
		fail("--queries takes one file, so join them");

	if (strcmp(name, "exclude") == 0)
		add_exclusions(container(flags, name, JSON_ARRAY), value);
	else if (strcmp(name, "var") == 0)
		add_assignment(container(flags, name, JSON_OBJECT), value,
					   "NAME=VALUE");
	else if (strcmp(name, "severity") == 0)
		add_severities(container(flags, name, JSON_OBJECT), value);
	else if (value == NULL)
		json_set(flags, name, json_make(JSON_LITERAL, "true"));
	else
		json_set(flags, name, json_make(JSON_STRING, value));
}

/* Fail on a flag that only other commands accept. */
pg_noreturn static void
refuse_flag(const char *command, const char *name)
{
	if (strcmp(name, "db") == 0)
		fail(
			"%s runs migrations, so it never takes a database\n"
			"Give the output of \"idemkey snapshot\" to --schema, and sample rows to --seed.",
			command);
	fail("%s has no option \"--%s\"\n" TRY_HELP, command, name);
}

Json *
options_read_flags(Command command, int argc, char **argv)
{
	Json *flags = json_make(JSON_OBJECT, NULL);
	int flag;
	int index;

	opterr = 0;
	while ((flag = getopt_long(argc, argv, ":h", flag_table, &index)) != -1)
	{
		if (flag <= ANY_COMMAND && (flag & command))
			add_flag(flags, flag_table[index].name, optarg);
		else if (flag < ANY_COMMAND)
			refuse_flag(argv[0], flag_table[index].name);
		else if (flag == 'h')
			show_help();
		else if (flag == ':')
			fail("option \"%s\" needs a value\n" TRY_HELP, argv[optind - 1]);
		else if (optopt == READING)
			fail("option \"%s\" takes no value\n" TRY_HELP, argv[optind - 1]);
		else
			fail("unrecognized option \"%s\"\n" TRY_HELP,
				 optopt ? psprintf("-%c", optopt) : argv[optind - 1]);
	}
	return flags;
}

/*
 * Apply a flag over the configuration.  --var and --severity replace only what
 * they name; any other flag replaces the whole option.
 */
static void
overlay_flag(Json *options, Json *flag)
{
	Json *before = json_get(options, flag->key);

	if (before && before->kind == JSON_OBJECT && flag->kind == JSON_OBJECT)
	{
		for (int i = 0; i < flag->children.count; i++)
		{
			Json *variable = flag->children.items[i];

			json_set(before, variable->key, variable);
		}
	}
	else
		json_set(options, flag->key, flag);
}

/*
 * --transaction also overrides the configuration's settings for single files.
 */
static void
overlay_transaction(Json *options, Json *flag)
{
	const Json *files = json_get(options, "files");

	for (int i = 0; files && i < files->children.count; i++)
	{
		Json *file = files->children.items[i];

		if (file->kind == JSON_OBJECT && json_get(file, flag->key))
			json_set(file, flag->key, flag);
	}
}

/*
 * Name an option for a message, by its flag or its line in the configuration.
 */
static const char *
label(const Json *option)
{
	if (option->file == NULL)
		return psprintf("--%s", option->key);
	return psprintf("%s:%d: \"%s\"", option->file, option->line, option->key);
}

/* Return a string option, or NULL if it is absent. */
static const char *
string_option(const Json *options, const char *key)
{
	const Json *option = json_get(options, key);

	if (option == NULL || option->kind == JSON_NULL)
		return NULL;
	if (option->kind != JSON_STRING)
		fail("%s must be a string", label(option));

	/* An empty value usually comes from an unset shell variable. */
	if (option->text[0] == '\0')
		fail("%s must not be empty", label(option));
	return option->text;
}

/* Return an option that is true or false.  An absent one is false. */
static bool
switch_option(const Json *options, const char *key)
{
	const Json *option = json_get(options, key);

	if (option == NULL || option->kind == JSON_NULL)
		return false;
	if (option->kind != JSON_LITERAL || (strcmp(option->text, "true") != 0 &&
										 strcmp(option->text, "false") != 0))
		fail("%s must be true or false", label(option));
	return strcmp(option->text, "true") == 0;
}

/*
 * Return a path option.  A path in a configuration is relative to that file's
 * folder, except for a program's bare name, which is looked up in PATH.
 */
static const char *
path_option(const Flags *options, const char *key, bool is_program)
{
	const char *path = string_option(options->json, key);

	if (path == NULL || path[0] == '/' ||
		json_get(options->json, key)->file == NULL ||
		(is_program && strchr(path, '/') == NULL))
		return path;
	return path_join(options->folder, path);
}

/* Return the format that --format names, by default text. */
static const Format *
format_option(const Json *options)
{
	const char *name = string_option(options, "format");
	const Format *format = format_named(name ? name : "text");

	if (format == NULL)
		fail(
			"%s must be text, gcc, json, sarif, github, gitlab or markdown, not \"%s\"",
			label(json_get(options, "format")), name);
	return format;
}

/* Return the severity that --fail-on names, by default medium. */
static Severity
severity_option(const Json *options)
{
	const char *name = string_option(options, "fail-on");
	Severity severity = SEVERITY_MEDIUM;

	if (name && !severity_named(name, &severity))
		fail("%s must be low, medium, high or critical, not \"%s\"",
			 label(json_get(options, "fail-on")), name);
	return severity;
}

/* Return --timeout in seconds, or "otherwise" if it is absent. */
static int
timeout_option(const Json *options, int otherwise)
{
	const Json *option = json_get(options, "timeout");
	char *end = "";
	long seconds = 0;

	if (option == NULL || option->kind == JSON_NULL)
		return otherwise;
	if (option->text != NULL)
		seconds = strtol(option->text, &end, 10);
	if (seconds <= 0 || seconds > INT_MAX ||
		(*end != '\0' && strcmp(end, "s") != 0))
		fail("%s must be a whole number of seconds, and more than 0",
			 label(option));
	return (int) seconds;
}

/* Return the runner that --runner names, or NULL if the option is absent. */
static const Runner *
runner_option(const Json *options)
{
	const char *name = string_option(options, "runner");
	StringInfoData names;

	if (name == NULL || runner_named(name) != NULL)
		return name ? runner_named(name) : NULL;
	initStringInfo(&names);
	for (const Runner *runner = runners; runner->name; runner++)
		appendStringInfo(&names, "%s, ", runner->name);
	fail("%s must be one of %snot \"%s\"", label(json_get(options, "runner")),
		 names.data, name);
}

/* Like string_option(), but also accept a version given as a JSON number. */
static const char *
version_option(const Json *options, const char *key)
{
	const Json *option = json_get(options, key);

	if (option != NULL && option->kind == JSON_LITERAL)
		return option->text;
	return string_option(options, key);
}

Flags
options_merge(Command command, const char *config, const Json *flags)
{
	Flags options = {0};
	const Json *transaction;

	options.json = config ? config_read(config) : json_make(JSON_OBJECT, NULL);
	options.folder = config ? path_folder(config) : NULL;
	for (int i = 0; i < flags->children.count; i++)
		if (flags->children.items[i] != json_get(flags, STDIN_FLAG))
			overlay_flag(options.json, flags->children.items[i]);
	if (json_get(flags, "transaction"))
		overlay_transaction(options.json, json_get(flags, "transaction"));

	/* Rehearsal must never run on a real database. */
	if (!(command & RUNNING))
		options.db = string_option(options.json, "db");
	else
		options.seed = path_option(&options, "seed", false);
	if (command == COMMAND_CHECK)
		options.queries = path_option(&options, "queries", false);

	options.run = string_option(options.json, "run");
	if (options.run != NULL && json_get(flags, "run") == NULL)
		options.run_folder = options.folder;

	/* The options go to the server, which could log a password in these. */
	json_set(options.json, "db", json_make(JSON_NULL, "null"));
	json_set(options.json, "run", json_make(JSON_NULL, "null"));

	options.allow_network = switch_option(options.json, "allow-network");
	options.since = string_option(options.json, "since");
	options.start_after = version_option(options.json, "start-after");
	options.runner = runner_option(options.json);
	options.stdin_path = string_option(flags, STDIN_FLAG);
	options.schema = path_option(&options, "schema", false);
	options.has_small_rows = json_get(flags, "small-rows") != NULL;
	options.timeout = timeout_option(options.json, DEFAULT_TIMEOUT);
	options.run_timeout = timeout_option(options.json, DEFAULT_RUN_TIMEOUT);
	options.pg_config = path_option(&options, "pg-config", true);
	options.format = format_option(options.json);
	options.fail_on = severity_option(options.json);

	transaction = json_get(options.json, "transaction");
	options.transaction_is_set = transaction && transaction->text &&
								 transaction->kind != JSON_NULL &&
								 strcmp(transaction->text, "auto") != 0;
	return options;
}
