/*
 * operation.c
 *		The names of operations.
 *
 * An insert's operation is its table's name, not its OID, which a restore would
 * change.  Which names get quoted depends on the server's list of keywords and
 * on quote_all_identifiers, so needless quotes must make no difference.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "ledger/operation.h"

char *
operation_of_table(Relation table)
{
	return quote_qualified_identifier(
		get_namespace_name(RelationGetNamespace(table)),
		RelationGetRelationName(table));
}

/* Drop the quotes from each dotted part that reads the same without them. */
static char *
without_needless_quotes(const char *name)
{
	StringInfoData plain;
	bool quoted = false;

	initStringInfo(&plain);
	for (const char *next = name; *next != '\0'; next++)
	{
		if (*next == '"' && !quoted && (next == name || next[-1] == '.'))
		{
			int length =
				(int) strspn(next + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
			const char *end = next + 1 + length;

			if (*end == '"' && (end[1] == '.' || end[1] == '\0'))
			{
				appendBinaryStringInfo(&plain, next + 1, length);
				next = end;
				continue;
			}
		}
		quoted ^= *next == '"';
		appendStringInfoChar(&plain, *next);
	}
	return plain.data;
}

bool
operations_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0 ||
		   strcmp(without_needless_quotes(a), without_needless_quotes(b)) == 0;
}
