/*
 * reference.h
 *		What the names in a statement's text stand for in this session.
 */
#ifndef IDEMKEY_EXECUTOR_REFERENCE_H
#define IDEMKEY_EXECUTOR_REFERENCE_H

#include "nodes/parsenodes.h"

/* An object that the text names */
typedef struct Reference
{
	const char *kind; /* "function", "operator", "type" or "relation" */
	const char *schema;
	const char *name;
	Oid oid;
	AclMode access; /* for a table: the privileges of which it needs one */
} Reference;

typedef struct References
{
	List *tables; /* a Reference for each mention of a table */
	List *others; /* and of another object that search_path has chosen */
	List *oids;	  /* of all those, and of other objects named with a schema */
} References;

extern References references_of(Node *tree);

#endif /* IDEMKEY_EXECUTOR_REFERENCE_H */
