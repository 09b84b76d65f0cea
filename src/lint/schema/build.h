/*
 * build.h
 *		Changing the model.  Only this directory includes this.
 */
#ifndef IDEMKEY_BUILD_H
#define IDEMKEY_BUILD_H

#include "lib/stringinfo.h"

#include "lint/schema/arena.h"
#include "lint/schema/map.h"
#include "lint/schema/step.h"

/* The settings that decide what a statement means or costs */
typedef struct Settings
{
	List *search_path;	   /* C strings */
	const char *time_zone; /* NULL unless the script has set it */
	bool lock_timeout;
	bool replica_role;
} Settings;

struct Model
{
	MemoryContext context;
	Arena arena;
	Map *names;
	int deploy;
	List *triggers;

	LintSession session;
	List *default_path;
	Settings settings;
	Settings lasting; /* what they revert to when the transaction ends */
	bool ended;		  /* the last step ended its transaction */
	bool in_lone_do;  /* or was part of a DO outside a block */
	Step *step;		  /* that is being worked out */
};

/* model.c */
extern const Object *name_container(ObjectType kind, const Object *owner);
extern void *object_make(Model *model, ObjectType kind, Object *owner,
						 const char *name);
extern void *object_assume(Model *model, ObjectType kind, Object *owner,
						   const char *name);
extern void *object_find(Model *model, ObjectType kind, const Object *container,
						 const char *name);
extern bool name_is_gone(Model *model, ObjectType kind, const Object *container,
						 const char *name);
extern void object_move(Model *model, Object *object, Object *owner,
						const char *name);
extern void object_remove(Model *model, Object *object);
extern void object_use(Model *model, Object *user, Object *used);
extern void object_unuse(Object *user, Object *used);
extern void object_use_nothing(Object *user);
extern List *model_append(Model *model, List *list, void *item);
extern const char *model_string(Model *model, const char *string);

static inline bool
kind_is_table(ObjectType kind)
{
	return kind == OBJECT_TABLE || kind == OBJECT_VIEW ||
		   kind == OBJECT_MATVIEW || kind == OBJECT_FOREIGN_TABLE;
}

/* lookup.c */
typedef struct QualifiedName
{
	const char *schema; /* may be NULL */
	const char *name;
} QualifiedName;

extern QualifiedName name_of_list(const List *names);
extern QualifiedName name_of_relation(const RangeVar *relation);
extern Object *schema_named(Model *model, const char *name);
extern Object *schema_for(Model *model, QualifiedName name);
extern void *search_for(Model *model, ObjectType kind, QualifiedName name);
extern void *mention(Model *model, ObjectType kind, QualifiedName name);
extern Table *stand_in_table(Model *model, Object *schema, const char *name);
extern Table *mention_table(Model *model, const RangeVar *relation);
extern void *mention_part(Model *model, ObjectType kind, Object *owner,
						  const char *name);
extern List *mention_columns(Model *model, Table *table, const List *names);
extern const char *choose_name(Model *model, ObjectType kind, Object *owner,
							   const List *words, const char *label);
extern bool known_absent(Model *model, ObjectType kind, QualifiedName name);
extern bool table_is_system(const Table *table);
extern List *table_family(Table *table, bool with_descendants);

/* type.c */
extern ColumnType type_of_builtin(Oid oid, int32 typmod);
extern ColumnType type_of_user(UserType *user, int32 typmod, bool array);
extern ColumnType type_from_name(Model *model, const TypeName *name,
								 const CollateClause *collate);
extern bool type_is_constrained(ColumnType type);
extern Term *type_default(ColumnType type);

/* attempt.c */
extern bool attempt_call(Oid function, Datum first, Oid second, Datum *result);

/* catalog.c */
extern void catalog_read(Model *model);

/* step.c */
extern Change *note_change(Model *model, ChangeKind kind, void *object,
						   void *node);
extern void note_obstacle(Model *model, Change *change, bool guarded);
extern void note_work(Model *model, Work work);
extern bool creation_skipped(Model *model, const Object *existing,
							 bool if_not_exists);
extern void *note_creation(Model *model, ObjectType kind, Object *owner,
						   const char *name, void *node, bool guarded);

/* session.c */
extern void session_start_step(Model *model);
extern void session_end_step(Model *model);
extern void lock_table(Model *model, Table *table, LOCKMODE mode);
extern void lock_family(Model *model, Table *table, LOCKMODE mode);
extern void apply_transaction(Model *model, const TransactionStmt *statement);
extern void apply_set(Model *model, const VariableSetStmt *statement);
extern void apply_set_config(Model *model, const FuncCall *call);

/* What a new constraint has to be checked against */
typedef enum Rows
{
	ROWS_NONE,		/* the table is being created */
	ROWS_NULL,		/* its column is being added, with no default */
	ROWS_FILLED,	/* its column is being added, with one */
	ROWS_ELSEWHERE, /* it is for ONLY a partitioned table */
	ROWS_ANY
} Rows;

/* table.c */
extern void table_copy_parts(Model *model, Table *table, const Table *source,
							 bits32 options);
extern void apply_create_table(Model *model, CreateStmt *statement,
							   ObjectType kind);
extern void apply_create_as(Model *model, Node *statement, ObjectType kind,
							IntoClause *into, Node *query, bool if_not_exists);
extern void apply_create_view(Model *model, ViewStmt *statement);

/* alter.c */
extern void apply_alter_table(Model *model, AlterTableStmt *statement);

/* column.c */
extern Column *column_copy(Model *model, Table *table, const Column *source,
						   bool with_default);
extern void column_set_type(Model *model, Column *column, ColumnType type);
extern void column_set_default(Model *model, Column *column, const Term *value);
extern Column *column_define(Model *model, Table *table, ColumnDef *definition,
							 bool guarded);
extern void column_constrain(Model *model, Column *column,
							 ColumnDef *definition, Rows rows);
extern void column_require(Model *model, Column *column, void *node);
extern void column_release(Model *model, Column *column, void *node);
extern List *column_family(Model *model, Column *column);
extern void apply_add_column(Model *model, Table *table,
							 AlterTableCmd *command);
extern void apply_default(Model *model, Column *column, AlterTableCmd *command,
						  bool only);
extern void apply_alter_column(Model *model, Column *column,
							   AlterTableCmd *command);
extern void apply_set_expression(Model *model, Column *column,
								 AlterTableCmd *command);

/* convert.c */
extern bool conversion_is_free(Model *model, ColumnType from, ColumnType to,
							   const char **assumption);

/* retype.c */
extern void apply_retype(Model *model, Column *column, AlterTableCmd *command);

/* constraint.c */
extern void constraint_add(Model *model, Table *table, Constraint *definition,
						   Column *column, Rows rows);
extern void constraint_copy(Model *model, Table *table,
							const TableConstraint *source);
extern void constraint_link(Model *model, TableConstraint *constraint);
extern void apply_validate(Model *model, Table *table, AlterTableCmd *command);

/* index.c */
extern void index_define(Model *model, TableIndex *index, const char *method,
						 const List *keys, const List *included,
						 Node *predicate);
extern TableConstraint *index_constraint(Model *model, const TableIndex *index);
extern List *index_words(const List *elements);
extern void index_keep_term(Model *model, TableIndex *index, const Term *term);
extern TableIndex *index_copy(Model *model, Table *table,
							  const TableIndex *source);
extern void index_attach(Model *model, TableIndex *index, TableIndex *parent);
extern bool index_give(Model *model, Table *partition, TableIndex *index);
extern bool index_spread(Model *model, TableIndex *index);
extern bool columns_correspond(const List *a, const List *b);
extern void apply_create_index(Model *model, IndexStmt *statement);

/* bound.c */
extern Column *partition_column(const Table *parent);
extern Term *bound_of_list(Column *key, const List *values);
extern Term *bound_of_range(Column *key, Term *lower, Term *upper);
extern Term *bound_from_raw(Model *model, const Table *parent,
							const PartitionBoundSpec *bound);
extern Term *bound_with_ancestors(const Table *partition);

/* partition.c */
extern void table_inherit(Model *model, Table *child, Table *parent);
extern void table_disinherit(Table *child, Table *parent);
extern bool partitions_have_key(const Table *table, const TableConstraint *key);
extern void partition_create(Model *model, Table *partition, Table *parent,
							 CreateStmt *statement);
extern void apply_attach(Model *model, Table *parent, AlterTableCmd *command);
extern void apply_detach(Model *model, Table *parent, AlterTableCmd *command);

/* sequence.c */
extern void sequence_for_column(Model *model, Column *column);
extern void apply_create_sequence(Model *model, CreateSeqStmt *statement);
extern void apply_alter_sequence(Model *model, AlterSeqStmt *statement);
extern void apply_setval(Model *model, FuncCall *call);
extern Object *sequence_named_by(Model *model, Node *argument);
extern bool options_restart(const List *options);

/* usertype.c */
extern void apply_create_type(Model *model, Node *statement,
							  QualifiedName name);
extern void apply_create_domain(Model *model, CreateDomainStmt *statement);
extern void apply_alter_domain(Model *model, AlterDomainStmt *statement);
extern void apply_alter_enum(Model *model, AlterEnumStmt *statement);

/* routine.c */
extern const char *routine_signature(Model *model, const List *types);
extern Routine *routine_named(Model *model, const ObjectWithArgs *name,
							  ObjectType kind, bool missing_ok);
extern Routine *routine_called(Model *model, const List *name, int narguments);
extern void apply_create_routine(Model *model, CreateFunctionStmt *statement);
extern void apply_alter_routine(Model *model, AlterFunctionStmt *statement);
extern void apply_create_aggregate(Model *model, DefineStmt *statement);

/* attachment.c */
extern void apply_create_trigger(Model *model, CreateTrigStmt *statement);
extern void apply_create_policy(Model *model, CreatePolicyStmt *statement);
extern void apply_alter_policy(Model *model, AlterPolicyStmt *statement);
extern void apply_create_rule(Model *model, RuleStmt *statement);

/* drop.c */
extern Object *mention_object(Model *model, ObjectType kind, Node *name,
							  bool missing_ok);
extern void drop_object(Model *model, Object *object, void *node,
						DropBehavior behavior, bool missing_ok);
extern void drop_quietly(Model *model, Object *object);
extern void apply_drop(Model *model, DropStmt *statement);

/* rename.c */
extern void apply_rename(Model *model, RenameStmt *statement);
extern void apply_set_schema(Model *model, AlterObjectSchemaStmt *statement);

/* maintenance.c */
extern void apply_truncate(Model *model, TruncateStmt *statement);
extern void apply_lock(Model *model, LockStmt *statement);
extern void apply_cluster(Model *model, ClusterStmt *statement);
extern void apply_vacuum(Model *model, VacuumStmt *statement);
extern void apply_reindex(Model *model, ReindexStmt *statement);
extern void apply_refresh(Model *model, RefreshMatViewStmt *statement);

/* query.c */
extern void table_emptied(Table *table);
extern void query_run(Model *model, Node *query);
extern void apply_copy(Model *model, CopyStmt *statement);

/* depend.c */
extern void query_depend(Model *model, Object *user, Node *query, Table *table);
extern void query_define_columns(Model *model, Table *table, Node *query,
								 const List *names);

#endif /* IDEMKEY_BUILD_H */
