/*
 * arguments.c
 *		Building the JSON arguments of idemkey.lint_files().
 */
#include "postgres_fe.h"

#include "cli/arguments.h"
#include "cli/base/escape.h"
#include "cli/base/file.h"
#include "cli/report/observation.h"

/*
 * Return the name under which we send a file to the server.  The server matches
 * the configuration's patterns against it, and finds the runner from it, so it
 * must not depend on how the user typed the path.
 */
char *
server_name(const MigrationFile *file, const Flags *options)
{
	const char *whole = file->layout.path;
	const char *name;

	if (file->path == NULL)
		return pg_strdup(file->name);
	name = options->folder ? path_below(options->folder, whole)
						   : path_shown(whole);
	if (name - whole > file->layout.history_length)
		name = whole;
	return valid_utf8(name);
}

void
append_file(StringInfo out, const MigrationFile *file, const char *name,
			const Flags *options)
{
	static const char *const roles[] = {[FILE_LINT] = "lint",
										[FILE_DEPLOYED] = "history",
										[FILE_DOWN] = "down"};

	appendStringInfoString(out, "{\"name\":");
	append_json(out, name);
	/*
	 * The linter reports no syntax error in a deployed file, and we want a
	 * schema's.
	 */
	appendStringInfo(out, ",\"role\":\"%s\"",
					 roles[file->is_schema ? FILE_LINT : file->role]);
	if (file->role != FILE_DOWN)
		appendStringInfo(out, ",\"deploy\":%d", file->deploy);
	if (file->edited)
		appendStringInfoString(out, ",\"edited\":true");
	if (file->transaction && !options->transaction_is_set)
		appendStringInfo(out, ",\"transaction\":\"%s\"", file->transaction);
	if (file->runner)
		appendStringInfo(out, ",\"runner\":\"%s\"", file->runner->name);
	if (file->recorded)
	{
		appendStringInfoString(out, ",\"recorded\":");
		json_write(out, file->recorded);
	}
	if (file->allowances != 0)
		appendStringInfo(out, ",\"allowances\":%d", file->allowances);
	if (file->faults.count > 0)
	{
		appendStringInfoString(out, ",\"faults\":");
		json_write(out, observations_for_linter(&file->faults));
	}
	if (file->observations.count > 0)
	{
		appendStringInfoString(out, ",\"observed\":");
		json_write(out, observations_for_linter(&file->observations));
	}
	appendStringInfoString(out, ",\"script\":");
	append_json(out, file->script ? file->script : file->text);
	appendStringInfoChar(out, '}');
}
