/*
 * parameter.h
 *		Turning JSON values into a statement's parameters.
 */
#ifndef IDEMKEY_EXECUTOR_PARAMETER_H
#define IDEMKEY_EXECUTOR_PARAMETER_H

#include "fmgr.h"
#include "utils/jsonb.h"

/* Cached information for converting JSON values to one parameter's type */
typedef struct Parameter
{
	Oid type;
	Oid base_type; /* the base type of a domain, else same as "type" */
	int32 base_typmod;
	bool structured;	/* is base_type an array or composite type? */
	Oid input_argument; /* typioparam for the input function */
	FmgrInfo input;		/* input function of base_type */
	void *domain_cache; /* private state of domain_check() */
} Parameter;

extern void parameter_init(Parameter *parameter, Oid type,
						   MemoryContext context);
extern Datum parameter_from_json(Parameter *parameter, JsonbValue *value,
								 bool *isnull);

#endif /* IDEMKEY_EXECUTOR_PARAMETER_H */
