/*
 * file.c
 *		Paths, and reading a file as text.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "lint/source/runners.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

void
read_stream(FILE *stream, StringInfo out, int limit)
{
	char buffer[65536];

	while (out->len <= limit && !feof(stream) && !ferror(stream))
		appendBinaryStringInfo(out, buffer,
							   fread(buffer, 1, sizeof(buffer), stream));
}

/*
 * Does the text look like UTF-16?  We look for a byte order mark, or for two
 * ASCII characters with their zero bytes.  This only improves an error message.
 */
static bool
is_utf16(const char *bytes, int length)
{
	if (length >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 ||
						memcmp(bytes, "\xFE\xFF", 2) == 0))
		return true;
	return length >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
		   !bytes[1] == !bytes[3];
}

/* Exit with an error unless the bytes are UTF-8 and have no NUL. */
static void
check_encoding(const char *bytes, int length, const char *name)
{
	int valid = pg_encoding_verifymbstr(PG_UTF8, bytes, length);
	int line = 1;

	if (valid == length)
		return;
	if (is_utf16(bytes, length))
		fail("%s: file is UTF-16, not UTF-8\nSave it as UTF-8.", name);
	for (int i = 0; i < valid; i++)
		line += bytes[i] == '\n';
	if (bytes[valid] == '\0')
		fail("%s:%d: file has a NUL byte, so it is not text", name, line);
	fail("%s:%d: byte 0x%02X is not valid UTF-8\nSave the file as UTF-8.", name,
		 line, (unsigned char) bytes[valid]);
}

char *
without_mark(char *text)
{
	size_t length = strlen(BYTE_ORDER_MARK);

	return strncmp(text, BYTE_ORDER_MARK, length) == 0 ? text + length : text;
}

char *
read_text(const char *path, const char *name)
{
	FILE *stream = path ? fopen(path, PG_BINARY_R) : stdin;

	StringInfoData text;

	if (stream == NULL)
		fail("could not open \"%s\": %m", name);
	initStringInfo(&text);
	read_stream(stream, &text, MAX_MIGRATION_MB * MEGABYTE);
	if (ferror(stream))
		fail("could not read \"%s\": %m", name);
	if (path)
		fclose(stream);

	if (text.len > MAX_MIGRATION_MB * MEGABYTE)
		fail("%s: file is larger than %d MB", name, MAX_MIGRATION_MB);
	check_encoding(text.data, text.len, name);
	return without_mark(text.data);
}

char *
text_in(const char *folder, const char *name)
{
	const char *path = path_join(folder, name);

	return access(path, R_OK) == 0 ? read_text(path, path_shown(path)) : NULL;
}

static const char *
working_folder(void)
{
	static char folder[MAXPGPATH * 4];

	if (folder[0] == '\0' && getcwd(folder, sizeof(folder)) == NULL)
		fail("could not identify the current directory: %m");
	return folder;
}

char *
path_absolute(const char *path)
{
	char *result = pg_strdup(path[0] == '/' ? "/" : working_folder());
	char *parts = pg_strdup(path);

	for (char *part = strtok(parts, "/"); part; part = strtok(NULL, "/"))
	{
		if (strcmp(part, ".") != 0)
			result = path_join(result, part);

		/* ".."  depends on any symbolic link before it, so resolve those. */
		if (strcmp(part, "..") == 0 && !(result = realpath(result, NULL)))
			fail("could not open \"%s\": %m", path);
	}
	return result;
}

char *
path_join(const char *folder, const char *name)
{
	return psprintf(pg_str_endswith(folder, "/") ? "%s%s" : "%s/%s", folder,
					name);
}

/* Return the folder that holds a path.  The root is its own folder. */
char *
path_folder(const char *absolute)
{
	return pnstrdup(absolute, Max(path_name(absolute) - absolute - 1, 1));
}

/* Return the last component of a path. */
const char *
path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *
path_below(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	if (strncmp(folder, path, length) == 0 && path[length] == '/')
		return path + length + 1;
	return path;
}

const char *
path_shown(const char *absolute)
{
	return strcmp(absolute, working_folder()) == 0
			   ? "."
			   : path_below(working_folder(), absolute);
}

/* Are two paths the same string, or both NULL? */
bool
paths_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *
folder_with(const char *folder, const char *name)
{
	for (; strcmp(folder, "/") != 0; folder = path_folder(folder))
		if (access(path_join(folder, name), F_OK) == 0)
			return folder;
	return NULL;
}

const char *
path_in_repository(const char *path)
{
	int length = (int) (path_name(path) - path);
	const char *folder = realpath(psprintf("%.*s.", length, path), NULL);
	const char *top = folder ? folder_with(folder, ".git") : NULL;

	if (top != NULL)
		return path_below(top, path_join(folder, path_name(path)));
	for (path = path_shown(path); path[0] == '.' && path[1] == '/';)
		path += 1 + strspn(path + 1, "/");
	return path;
}
