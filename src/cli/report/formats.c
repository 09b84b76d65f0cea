/*
 * formats.c
 *		The list of output formats.
 */
#include "postgres_fe.h"

#include "cli/report/formats.h"

static const Format *const formats[] = {
	&text_format,	&gcc_format,	&json_format,	 &sarif_format,
	&github_format, &gitlab_format, &markdown_format};

const Format *
format_named(const char *name)
{
	for (int i = 0; i < lengthof(formats); i++)
	{
		if (pg_strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	}
	return NULL;
}
