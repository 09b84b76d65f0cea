/*
 * lookup.h
 *		Resolving the names that statements use.
 */
#ifndef IDEMKEY_MODEL_LOOKUP_H
#define IDEMKEY_MODEL_LOOKUP_H

#include "lint/model/model.h"

/* The planner's estimate of a table, with its partitions or children */
typedef struct TableSize
{
	bool is_known;	  /* has any of them been counted? */
	bool is_complete; /* have all? */
	double rows;
	int64 bytes;
} TableSize;

typedef struct QualifiedName
{
	const char *schema; /* may be NULL */
	const char *name;
} QualifiedName;

extern QualifiedName name_of_list(const List *names);
extern QualifiedName name_of_relation(const RangeVar *relation);
extern Object *schema_named(Model *model, const char *name);
extern Object *schema_for(Model *model, QualifiedName name);
extern Object *schema_to_create_in(Model *model, QualifiedName name);
extern void *search_for(Model *model, ObjectType kind, QualifiedName name);
extern Table *find_table(Model *model, const RangeVar *name);
extern Object *find_relation_in(Model *model, const Object *schema,
								const char *name);
extern Column *find_column(Model *model, const Table *table, const char *name);
extern Object *find_namesake(Model *model, const Object *object,
							 const Object *owner, const char *name);
extern Table *unknown_table(Model *model, Object *schema, const char *name);
extern void *ensure_object(Model *model, ObjectType kind, QualifiedName name);
extern Table *ensure_table(Model *model, const RangeVar *relation);
extern void *ensure_part(Model *model, ObjectType kind, Object *owner,
						 const char *name);
extern List *ensure_columns(Model *model, Table *table, const List *names);
extern const char *choose_name(Model *model, ObjectType kind, Object *owner,
							   const List *words, const char *label);
extern bool table_is_system(const Table *table);
extern List *table_family(Table *table, bool with_descendants);
extern TableSize table_size(const Table *table);
extern bool known_absent(Model *model, ObjectType kind, QualifiedName name);

#endif /* IDEMKEY_MODEL_LOOKUP_H */
