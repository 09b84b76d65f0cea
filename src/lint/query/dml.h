/*
 * dml.h
 *		What an INSERT, UPDATE or DELETE does when it is run a second time.
 *
 * The files that implement this call one another, and share this header.
 */
#ifndef IDEMKEY_QUERY_DML_H
#define IDEMKEY_QUERY_DML_H

#include "lint/model/step.h"

/* An answer that the text of a statement may leave open */
typedef enum Certainty
{
	NEVER,
	PERHAPS,
	SURELY
} Certainty;

static inline Certainty
both(Certainty a, Certainty b)
{
	return Min(a, b);
}

static inline Certainty
either(Certainty a, Certainty b)
{
	return Max(a, b);
}

typedef struct Assignment
{
	const char *column;
	Node *value;
} Assignment;

/* An UPDATE, the DO UPDATE of an INSERT, or an UPDATE action of a MERGE */
typedef struct Update
{
	Model *model;
	Table *table;
	const char *alias; /* the name that qualifies its columns */
	List *assignments;
	Node *where;
	List *sources; /* its other FROM items */
	List *ctes;	   /* the WITH queries of its statement */
} Update;

/* update.c */
extern List *step_updates(Model *model, const Step *step, const Change *change);
extern const char *update_column(const Update *update, Node *node);
extern bool update_is_column(const Update *update, Node *node,
							 const char *column);
extern bool update_reads(const Update *update, Node *node, const char *column);
extern bool update_reads_assigned(const Update *update, Node *node);
extern Node *update_value(const Update *update, const char *column);
extern List *dml_inputs(Node *reader, List *ctes);

/* One entry of a mapping: rows with the constant "from" are set to "to". */
typedef struct Move
{
	const char *from;
	const char *to;
} Move;

/* update_mapping.c */
extern List *assignment_moves(const Update *update,
							  const Assignment *assignment);
extern List *moves_add(List *moves, const char *from, const char *to);
extern const Move *moves_chain(List *moves);
extern const Move *moves_cycle(List *moves);

/* update_filter.c */
extern Certainty filter_matches_again(const Update *update, Node *condition,
									  bool negated);
extern Certainty update_matches_again(const Update *update);

/* update_predict.c */
extern bool predict_failure(const Update *update, Node *test, bool negated,
							bool *fails);
extern double predict_number(const Update *update, const Assignment *assignment,
							 double old);
extern const char *predict_text(const Update *update,
								const Assignment *assignment, const char *old);

/* update_compounds.c */
extern Certainty assignment_compounds(const Update *update,
									  const Assignment *assignment,
									  const char **harm);

typedef enum InsertRerun
{
	INSERT_HARMLESS, /* adds nothing, or might fail */
	INSERT_FAILS,	 /* is certain to violate a unique index */
	INSERT_DOUBLES
} InsertRerun;

/* insert.c */
extern InsertRerun insert_second_run(Model *model, const Step *step,
									 const Change *change, const char **reason);

extern List *tables_tested_for_absence(Node *query, List *ctes);

/* delete.c */
extern bool empties_table(const Step *step, const Change *change);

#endif /* IDEMKEY_QUERY_DML_H */
