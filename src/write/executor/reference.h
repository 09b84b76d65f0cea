/*
 * reference.h
 *		Resolving the names in a statement's text to database objects.
 */
#ifndef IDEMKEY_EXECUTOR_REFERENCE_H
#define IDEMKEY_EXECUTOR_REFERENCE_H

#include "nodes/parsenodes.h"

/* A database object that is named in the statement's text */
typedef struct Reference
{
	const char *kind; /* "function", "operator", "type" or "relation" */
	const char *schema;
	const char *name;
	Oid oid;		/* set for tables only */
	AclMode access; /* tables only: the statement needs one of these */
} Reference;

/* All the objects that a statement names */
typedef struct References
{
	List *tables;  /* a Reference for each mention of a table */
	List *others;  /* a Reference for each other object found by search_path */
	List *oids;	   /* OIDs of the above, and of schema-qualified objects too */
	List *schemas; /* OIDs of the schemas of the tables and functions */
	bool calls_function; /* one that is neither built in nor written in C? */
} References;

extern References references_of(Node *tree);

#endif /* IDEMKEY_EXECUTOR_REFERENCE_H */
