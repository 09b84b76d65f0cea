/*
 * csv.c
 *		Reading one column of a table that was saved as text.
 *
 * The server's COPY is too strict for what spreadsheets save: it refuses empty
 * and short rows, and takes a quote inside a field for the start of a
 * quotation.
 */
#include "postgres_fe.h"

#include "cli/base/csv.h"
#include "cli/base/message.h"

#define SEPARATORS ",;\t"
#define LINE_ENDS "\r\n"

/* Excel's way to name the separator, in a line before the header */
#define SEPARATOR_LINE "sep="

typedef struct CsvReader
{
	const char *next;
	char separator;	  /* '\n' if there is only one column */
	bool is_unclosed; /* has a quotation run to the end of the text? */
} CsvReader;

/* Read a field, and stop at the separator or the line's end that follows it. */
static char *
read_field(CsvReader *reader)
{
	const char *p = reader->next;
	bool quoted = p[strspn(p, " ")] == '"';
	StringInfoData field;

	initStringInfo(&field);
	for (p += quoted ? strspn(p, " ") + 1 : 0; quoted && *p != '\0'; p++)
	{
		if (*p == '"' && p[1] != '"')
			quoted = false;
		else
			appendStringInfoChar(&field, *p == '"' ? *p++ : *p);
	}
	reader->is_unclosed |= quoted;

	/* COPY's text format has no quotes, and writes white space as escapes. */
	for (; *p != reader->separator && !strchr(LINE_ENDS, *p); p++)
	{
		if (*p == '\\' && p[1] != '\0' && strchr("nrt", p[1]))
			appendStringInfoChar(&field, *++p == 't' ? '\t' : '\n');
		else
			appendStringInfoChar(&field, *p);
	}
	reader->next = p;
	return field.data;
}

/*
 * Read the fields of the next row that is not empty. At the end there are none.
 */
static Array
read_row(CsvReader *reader)
{
	Array fields = {0};
	bool is_empty = true;

	while (is_empty && *reader->next != '\0')
	{
		fields.count = 0;
		do
		{
			char *field;

			reader->next += fields.count > 0;
			field = read_field(reader);
			is_empty &= field[strspn(field, " " SEPARATORS)] == '\0';
			array_append(&fields, field);
		} while (!strchr(LINE_ENDS, *reader->next));
		reader->next += strspn(reader->next, LINE_ENDS);
	}
	return is_empty ? (Array){0} : fields;
}

/*
 * Return a column's position in a header, or -1. Spaces and case do not count.
 */
static int
position_in(const Array *header, const char *column)
{
	size_t length = strlen(column);

	for (int i = 0; i < header->count; i++)
	{
		const char *name = header->items[i];

		/* A line of SQL may have the word between commas too. */
		name += strspn(name, " ");
		if (pg_strncasecmp(name, "select ", strlen("select ")) == 0 ||
			strncmp(name, "--", 2) == 0)
			break;
		if (pg_strncasecmp(name, column, length) == 0 &&
			name[length + strspn(name + length, " ")] == '\0')
			return i;
	}
	return -1;
}

/* Read one column of the rows after the header, which has "width" fields. */
static Json *
read_column(CsvReader *reader, int position, int width, const char *file)
{
	Json *values = json_make(JSON_ARRAY, NULL);
	Array row;

	if (width == 1)
		reader->separator = '\n';
	while ((row = read_row(reader)).count > 0)
	{
		while (row.count > width && *(char *) row.items[row.count - 1] == '\0')
			row.count--;
		if (reader->is_unclosed || row.count > width)
			fail("%s: could not read the file as CSV: row %d has %s", file,
				 values->children.count + 1,
				 reader->is_unclosed ? "a quote that is never closed"
									 : "more fields than the header");
		array_append(&values->children,
					 json_make(JSON_STRING, position < row.count
												? row.items[position]
												: ""));
	}
	return values;
}

/* The separator is the one with which the header has the column. */
Json *
csv_column(const char *text, const char *column, const char *file)
{
	if (strncmp(text, SEPARATOR_LINE, strlen(SEPARATOR_LINE)) == 0)
		text += strcspn(text, LINE_ENDS);
	for (const char *separator = SEPARATORS; *separator != '\0'; separator++)
	{
		CsvReader reader = {text, *separator};
		Array header = read_row(&reader);
		int position = position_in(&header, column);

		if (position >= 0)
			return read_column(&reader, position, header.count, file);
	}
	return NULL;
}
