/*
 * model.h
 *		The schema: what the catalog holds, changed by the statements so far.
 *
 * Everything is an Object in one graph.  An object is a part of its owner, and
 * uses other objects.  Dropped objects are marked and never freed, so a pointer
 * stays good for the whole run, and follows its object through renames.  The
 * lists here can hold dropped objects, which foreach_object() skips.
 *
 * A large file makes millions of objects, so small fields are kept together.
 */
#ifndef IDEMKEY_MODEL_MODEL_H
#define IDEMKEY_MODEL_MODEL_H

#include "nodes/parsenodes.h"

#include "compat.h"

typedef struct Model Model;
typedef struct Term Term;

/* What was there before the first file was made in "deploy" 0. */
#define DEPLOY_PAST 0

/*
 * The kind is one of the server's, and says which struct this is the start of:
 *
 *	Table		OBJECT_TABLE, _VIEW, _MATVIEW, _FOREIGN_TABLE
 *	Column		OBJECT_COLUMN
 *	TableIndex	OBJECT_INDEX
 *	TableConstraint OBJECT_TABCONSTRAINT, _DOMCONSTRAINT
 *	TableTrigger OBJECT_TRIGGER
 *	Routine		OBJECT_FUNCTION, _PROCEDURE, _AGGREGATE
 *	UserType	OBJECT_TYPE, _DOMAIN
 *	Object		OBJECT_SCHEMA, _SEQUENCE, _POLICY, _RULE, _EXTENSION, and
 *				OBJECT_DEFAULT, the part of a column that uses what its
 *				default expression does
 */
typedef struct Object
{
	ObjectType kind : 8;
	bool assumed; /* known only from being mentioned */
	bool dropped;
	int deploy; /* that made it */
	const char *name;
	struct Object *owner; /* a schema; or the table, domain or column */
	List *parts;		  /* the objects that it owns */
	List *uses;
	List *users;
} Object;

/* A type as a column has it.  Nothing is known if name is NULL. */
typedef struct ColumnType
{
	const char *name;	   /* without schema or modifier, as in pg_type */
	struct UserType *user; /* set for a user's type that the model has */
	Oid builtin;		   /* valid for a type in pg_catalog */
	int32 typmod;
	bool array;			   /* of the type that the above describe */
	const char *collation; /* NULL for the default */
} ColumnType;

typedef struct Table
{
	Object object;
	char persistence;
	bool partitioned;
	bool is_default_partition;
	bool held_rows;		  /* it was filled from another table */
	bool truncated;		  /* in this transaction, and still empty */
	bool more_columns;	  /* it may have columns that the model lacks */
	struct Table *parent; /* that it is a partition or a child of */
	List *children;
	List *partition_key; /* Columns, with NULL for an expression */
	Term *bound; /* what a partition's own bound asks of a row, if known */
	const char *access_method; /* NULL if unknown, as is the next */
	const char *tablespace;
	struct TableLock *held; /* its entry in LintSession.locks */

	/* Estimates from the catalog; negative if there are none */
	double rows;
	int64 bytes;
} Table;

typedef struct Column
{
	Object object;
	ColumnType type;
	Term *default_value; /* NULL if it has none, or DEFAULT NULL */
	bool not_null;
	bool identity;
	bool generated;

	/* Added to an existing table with no value, and not written to since */
	bool unfilled;
} Column;

typedef struct TableIndex
{
	Object object; /* owned by its table, or by a stand-in if it is assumed */
	bool unique;
	bool valid;
	bool partial;
	bool has_expressions;
	bool own_collation; /* a key column has a COLLATE clause */
	const char *method;
	List *columns; /* the key Columns, with NULL for an expression */
	List *terms;   /* the key expressions, then any predicate */
	struct TableIndex *parent; /* the partitioned index that it is part of */
} TableIndex;

/*
 * A foreign key uses its columns, the referenced table and its columns.  The
 * type of an assumed constraint is CONSTR_NULL.
 */
typedef struct TableConstraint
{
	Object object;
	ConstrType type; /* CHECK, NOTNULL, PRIMARY, UNIQUE, EXCLUSION, FOREIGN */
	bool valid;
	char on_delete; /* FKCONSTR_ACTION_* */
	char on_update;
	List *columns; /* of a key, or those that a check mentions */
	Term *check;
	TableIndex *index;
	Table *referenced;
	List *referenced_columns;
} TableConstraint;

typedef struct Routine
{
	Object object;
	const char *arguments; /* the input types, fit to follow DROP FUNCTION f */
	int min_arguments;
	int max_arguments;
	char volatility;
	bool can_inline; /* unless the next is set */
	bool security_definer;
	bool returns_trigger;
	const char *language; /* NULL if assumed */
	const char *body;
	Term *returned; /* the body instead, if it is a RETURN statement */
	bool parsed;
	List *trees;			  /* see routine_trees() */
	struct Routine *overload; /* another of the same name */
} Routine;

typedef struct TableTrigger
{
	Object object;
	Routine *function;
	int16 events; /* TRIGGER_TYPE_* bits, timing and level too */
} TableTrigger;

typedef struct UserType
{
	Object object;
	bool is_enum;
	List *labels;	 /* C strings */
	ColumnType base; /* of a domain, as are the next two */
	bool not_null;
	Term *default_value;
} UserType;

/* Loop over the live objects of one kind in a list, as pointers to "type". */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define foreach_object(type, variable, objects, wanted)                        \
	for (int variable##_at = 0, variable##_go = 1; variable##_go;              \
		 variable##_go = 0)                                                    \
		for (type * variable; (variable = next_object(                         \
								   objects, wanted, &variable##_at)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For foreach_object() */
#define OBJECT_ANY ((ObjectType) -1)

static inline bool
kind_is_table(ObjectType kind)
{
	return kind == OBJECT_TABLE || kind == OBJECT_VIEW ||
		   kind == OBJECT_MATVIEW || kind == OBJECT_FOREIGN_TABLE;
}

extern Model *model_create(void);
extern void model_begin_deploy(Model *model);
extern bool object_is_new(const Model *model, const Object *object);
extern List *model_triggers(const Model *model);
extern List *model_append(Model *model, List *list, void *item);
extern const char *model_string(Model *model, const char *string);
extern void *next_object(const List *objects, ObjectType kind, int *position);
extern Table *object_table(const Object *object);
extern const Object *name_container(ObjectType kind, const Object *owner);
extern void *object_find(Model *model, ObjectType kind, const Object *container,
						 const char *name);
extern bool name_is_gone(Model *model, ObjectType kind, const Object *container,
						 const char *name);
extern void *object_make(Model *model, ObjectType kind, Object *owner,
						 const char *name);
extern void *object_assume(Model *model, ObjectType kind, Object *owner,
						   const char *name);
extern void object_move(Model *model, Object *object, Object *owner,
						const char *name);
extern void object_remove(Model *model, Object *object);
extern void object_use(Model *model, Object *user, Object *used);
extern void object_unuse(Object *user, Object *used);
extern void object_use_nothing(Object *user);

#endif /* IDEMKEY_MODEL_MODEL_H */
