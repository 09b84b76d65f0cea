/*
 * entry.h
 *		One statement of the transcript.
 */
#ifndef IDEMKEY_TRANSCRIPT_ENTRY_H
#define IDEMKEY_TRANSCRIPT_ENTRY_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef enum EntryKind
{
	ENTRY_CONTROL, /* BEGIN or COMMIT */
	ENTRY_SETTING,
	ENTRY_READ,
	ENTRY_WRITE, /* also TRUNCATE, LOCK, or a call that may write */
	ENTRY_UTILITY
} EntryKind;

typedef struct TranscriptEntry
{
	EntryKind kind;
	const char *sql; /* with its bound values */
	double time;	 /* by a monotonic clock, which all sessions share */
	SubTransactionId subtransaction;
	bool is_conditional; /* has it IF NOT EXISTS? */
	bool begun;			 /* did a BEGIN come before it in its transaction? */
	const char *search_path;
	int lock_timeout;

	/* These include what the functions and triggers that it ran did. */
	List *tables;	/* qualified names, except those of the catalogs */
	bool does_more; /* did it act on anything but those tables? */
	List *rows;		/* the first rows that it wrote, each a JSON object */
} TranscriptEntry;

/* Both allocate in the entry's own memory context. */
extern void entry_add_table(TranscriptEntry *entry, Oid table);
extern void entry_add_row(TranscriptEntry *entry, const char *row);

/* Note the tables of a utility statement, after it has run. */
extern void entry_add_utility(TranscriptEntry *entry, const Node *statement);

extern char *entry_table_name(Oid table);

/* Append a line of JSON, unless the entry only looked at the server. */
extern void entry_write(StringInfo out, const TranscriptEntry *entry,
						const char *transaction);

#endif /* IDEMKEY_TRANSCRIPT_ENTRY_H */
