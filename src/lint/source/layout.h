/*
 * layout.h
 *		Dividing a file into the sections that its runner runs.
 */
#ifndef IDEMKEY_LAYOUT_H
#define IDEMKEY_LAYOUT_H

#include "nodes/pg_list.h"

#include "lint/source/runners.h"
#include "lint/source/text.h"

/* The text between two markers.  No statement continues past its end. */
typedef struct Section
{
	Span span;
	const Marker *marker; /* the one that it follows, or NULL */
	bool is_whole_body;	  /* the runner does not cut it at semicolons */
	bool down;
	bool skipped;		   /* the runner does not run it on PostgreSQL */
	bool begins;		   /* the runner starts a new transaction here */
	bool no_transaction;   /* the runner uses no transaction here */
	bool one_query;		   /* the runner sends all of it as one query */
	int count;			   /* of its statements; set by script_open() */
	const char *delimiter; /* an extra statement terminator, or NULL */
	bool is_recorded; /* is it of statements that a tool was seen to send? */
	bool resumes;	  /* after a crash, the runner goes on from here */
	List *rollback;	  /* Spans of Liquibase's rollback comments */
} Section;

typedef struct Layout
{
	const Runner *runner;
	List *sections;
	bool no_transaction; /* for the whole file */
	bool has_rollback;
} Layout;

extern Layout layout_read(const Runner *runner, const Text *text);

#endif /* IDEMKEY_LAYOUT_H */
