/*
 * snapshot.c
 *		Reading what a snapshot says besides its schema.
 */
#include "postgres_fe.h"

#include <time.h>

#include "cli/base/escape.h"
#include "cli/base/message.h"
#include "cli/base/words.h"
#include "cli/history/snapshot.h"
#include "cli/snapshot/format.h"

/* After this many days, a small table may no longer be small. */
#define FRESH_DAYS 30
#define SECONDS_PER_DAY 86400

#define TAKE_ANOTHER "Take a new one with \"idemkey snapshot\"."

/* One of the lines with which a snapshot opens */
typedef struct Fact
{
	const char *file;
	int line;
	const char *text;
} Fact;

pg_noreturn static void
fail_on_fact(const Fact *fact)
{
	fail("%s:%d: this line of the snapshot is damaged\n" TAKE_ANOTHER,
		 fact->file, fact->line);
}

/*
 * Return a line's value, which must be of this kind, or NULL if it has another
 * label.
 */
static Json *
value_of(const Fact *fact, const char *label, JsonKind kind)
{
	Json *value;

	if (!begins_with(fact->text, label))
		return NULL;
	value = json_try_parse(pg_strdup(fact->text + strlen(label)), fact->file);
	if (value == NULL || value->kind != kind ||
		(kind == JSON_OBJECT && value->children.count == 0))
		fail_on_fact(fact);
	return value;
}

/* Return the text of a member that a line's object must have. */
static const char *
member_of(const Fact *fact, const Json *object, const char *key)
{
	if (json_get(object, key) == NULL)
		fail_on_fact(fact);
	return json_get(object, key)->text;
}

/* Warn if the snapshot was taken long ago. */
static void
check_age(const Fact *fact, const char *date)
{
	struct tm day = {0};
	int days;

	if (strptime(date, "%Y-%m-%d", &day) == NULL)
		fail_on_fact(fact);
	days = (int) ((time(NULL) - timegm(&day)) / SECONDS_PER_DAY);
	if (days > FRESH_DAYS)
		warn(
			"the snapshot \"%s\" is %d days old, so its tables may have grown\n" TAKE_ANOTHER,
			fact->file, days);
}

/* Add a table's size, in the form in which pg_dump 18 gives sizes. */
static void
append_size(Snapshot *snapshot, const Fact *fact, const Json *size)
{
	appendStringInfo(
		&snapshot->sizes,
		"SELECT pg_restore_relation_stats('schemaname', %s, 'relname', %s,"
		" 'relpages', %s, 'reltuples', %s);",
		quoted_literal(member_of(fact, size, "schema")),
		quoted_literal(member_of(fact, size, "table")),
		quoted_literal(member_of(fact, size, "pages")),
		quoted_literal(member_of(fact, size, "rows")));
}

static void
read_fact(Snapshot *snapshot, const Fact *fact)
{
	Array *tables = &snapshot->version_tables;
	Json *value;

	if ((value = value_of(fact, LABEL_DATE, JSON_STRING)))
		check_age(fact, value->text);
	else if ((value = value_of(fact, LABEL_SIZE, JSON_OBJECT)))
		append_size(snapshot, fact, value);
	else if ((value = value_of(fact, LABEL_VERSIONS, JSON_OBJECT)))
	{
		VersionTable *table = pg_malloc(sizeof(VersionTable));

		*table = (VersionTable){runner_named(member_of(fact, value, "runner")),
								member_of(fact, value, "table"),
								json_make(JSON_ARRAY, NULL)};
		array_append(tables, table);
	}
	else if ((value = value_of(fact, LABEL_APPLIED, JSON_OBJECT)))
	{
		if (tables->count == 0)
			fail_on_fact(fact);
		array_append(&((VersionTable *) tables->items[tables->count - 1])
						  ->rows->children,
					 value);
	}
	else if (begins_with(fact->text, "<<<<<<<"))
		fail("%s:%d: the snapshot has a merge conflict\n" TAKE_ANOTHER,
			 fact->file, fact->line);
}

/*
 * The facts end at the first statement, since a function could have such lines.
 */
Snapshot *
snapshot_read(MigrationFile *schema)
{
	Snapshot *snapshot = pg_malloc0(sizeof(Snapshot));
	Fact fact = {schema->name};

	snapshot->file = schema;
	initStringInfo(&snapshot->sizes);
	for (const char *p = schema->text; *p != '\0';)
	{
		size_t length = strcspn(p, "\r\n");

		fact.line++;
		fact.text = pnstrdup(p, length);
		fact.text += strspn(fact.text, " \t");
		schema->is_snapshot |= begins_with(fact.text, SNAPSHOT_HEADER);
		if (schema->is_snapshot)
			read_fact(snapshot, &fact);
		if (*fact.text != '\0' && !begins_with(fact.text, "--"))
			break;
		p += length + (begins_with(p + length, "\r\n") ? 2 : p[length] != '\0');
	}
	if (!schema->is_snapshot)
		return NULL;
	if (strstr(schema->text, SNAPSHOT_TRAILER) == NULL)
		fail("%s: the snapshot is cut short\n" TAKE_ANOTHER, schema->name);
	snapshot->has_tables = strstr(schema->text, "CREATE TABLE ") != NULL;
	return snapshot;
}

/* Append SQL that inserts a table's rows, and moves its sequence past them. */
static void
append_rows(StringInfo sql, const VersionTable *table)
{
	const Json *first = table->rows->children.items[0];
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < first->children.count; i++)
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "",
						 quoted_name(((Json *) first->children.items[i])->key));
	appendStringInfo(
		sql,
		"INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE"
		" SELECT %2$s FROM json_populate_recordset(NULL::%1$s, %3$s);\n",
		table->name, columns.data, quoted_literal(json_text(table->rows)));
	if (json_get(first, "id") && json_get(first, "id")->kind == JSON_LITERAL)
		appendStringInfo(
			sql,
			"SELECT setval(pg_get_serial_sequence(%s, 'id'), max(id)) FROM %s;\n",
			quoted_literal(table->name), table->name);
}

char *
snapshot_version_rows(const Snapshot *snapshot)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < snapshot->version_tables.count; i++)
	{
		const VersionTable *table = snapshot->version_tables.items[i];

		if (table->rows->children.count > 0)
			append_rows(&sql, table);
	}
	return sql.data;
}
