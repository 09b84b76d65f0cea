/*
 * model.h
 *		The linter's model of the schema: what the catalog holds, as changed by
 *		the statements so far.
 *
 * Everything is an Object in one graph.  An object is a part of its owner, and
 * uses other objects.  A dropped object is marked but never freed, so a pointer
 * stays valid for the whole run and follows its object through renames.  The
 * lists here can hold dropped objects, which foreach_object() skips.
 *
 * A large file makes millions of objects, so fields are ordered to avoid
 * padding.
 */
#ifndef IDEMKEY_MODEL_MODEL_H
#define IDEMKEY_MODEL_MODEL_H

#include "nodes/parsenodes.h"
#include "storage/block.h"

#include "compat.h"

typedef struct Model Model;
typedef struct Term Term;

/* Object.deploy of whatever existed before the first file */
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
 *	Sequence	OBJECT_SEQUENCE
 *	Object		OBJECT_SCHEMA, _POLICY, _RULE, _EXTENSION, and
 *				OBJECT_DEFAULT, the part of a column that uses what its
 *				default expression does
 */
typedef struct Object
{
	ObjectType kind : 8;
	bool assumed; /* never seen created, only named by a statement */
	bool dropped;
	int deploy; /* number of the deploy that created it */
	const char *name;
	struct Object *owner; /* a schema; or the table, domain or column */
	List *parts;		  /* the objects that it owns */
	List *uses;
	List *users;
} Object;

/*
 * A data type with its modifier and collation.  It is unknown if name is NULL.
 */
typedef struct ColumnType
{
	const char *name;	   /* without schema or modifier, as in pg_type */
	struct UserType *user; /* set for a user's type that the model has */
	Oid builtin;		   /* valid for a type in pg_catalog */
	int32 typmod;
	bool array;			   /* is it an array of that type? */
	const char *collation; /* NULL for the default */
} ColumnType;

typedef struct Table
{
	Object object;
	char persistence;
	bool partitioned;
	bool is_default_partition;
	bool held_rows;		  /* was it filled from another table? */
	bool truncated;		  /* truncated in this transaction, still empty? */
	bool forces_policies; /* row security binds its owner too */
	bool more_columns;	  /* it may have columns that the model lacks */
	struct Table *parent; /* its partitioned or inheritance parent */
	List *children;
	List *partition_key; /* Columns, with NULL for an expression */
	Term *bound;		 /* its partition constraint, or NULL if unknown */
	const char *access_method; /* this and tablespace: NULL if unknown */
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
	bool is_virtual; /* generated, and not stored */

	/* Has it a comment, grants, settings, statistics or a publication? */
	bool has_extras;

	/*
	 * Was it added to an existing table with no value, and not written since?
	 */
	bool unfilled;
} Column;

typedef struct TableIndex
{
	Object object; /* owned by its table, or see unknown_table() */
	bool unique;
	bool valid;
	bool partial;
	bool has_expressions;
	bool nulls_not_distinct;
	bool own_collation; /* a key column has a COLLATE clause */
	const char *method;
	List *columns; /* the key Columns, with NULL for an expression */
	List *terms;   /* the key expressions, then any predicate */
	struct TableIndex *parent; /* the partitioned index it is attached to */
} TableIndex;

/*
 * A foreign key uses (depends on) its own columns, the referenced table and the
 * referenced columns.  An assumed constraint has the type CONSTR_NULL.
 */
typedef struct TableConstraint
{
	Object object;
	ConstrType type; /* CHECK, NOTNULL, PRIMARY, UNIQUE, EXCLUSION, FOREIGN */
	bool valid;
	bool unenforced;
	char on_delete; /* FKCONSTR_ACTION_* */
	char on_update;
	List *columns; /* the key, or the columns that a check names */
	Term *check;
	TableIndex *index;
	Table *referenced;
	List *referenced_columns;
} TableConstraint;

typedef struct Routine
{
	Object object;
	const char *arguments; /* input types in parentheses; "" if unknown */
	int min_arguments;
	int max_arguments;
	char volatility;
	bool can_inline; /* inlinable, if not SECURITY DEFINER? */
	bool security_definer;
	bool returns_trigger;
	const char *language; /* NULL if assumed */
	const char *body;
	Term *returned; /* the expression of a RETURN body, or NULL */
	bool parsed;
	List *trees;			  /* see routine_trees() */
	struct Routine *overload; /* next routine with the same name */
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
	ColumnType base; /* this and the next two: domains only */
	bool not_null;
	Term *default_value;
} UserType;

typedef struct Sequence
{
	Object object;
	Oid type; /* an integer type, or InvalidOid if unknown */
} Sequence;

/* Loop over the live objects of one kind in a list, as pointers to "type". */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define foreach_object(type, variable, objects, wanted)                        \
	for (int variable##_at = 0, variable##_go = 1; variable##_go;              \
		 variable##_go = 0)                                                    \
		for (type * variable; (variable = next_object(                         \
								   objects, wanted, &variable##_at)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* As the kind in foreach_object(), matches every object */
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
extern void table_set_size(Table *table, double rows, BlockNumber pages);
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
