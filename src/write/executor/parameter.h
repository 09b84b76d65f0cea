/*
 * parameter.h
 *		Turning JSON values into a statement's parameters.
 */
#ifndef IDEMKEY_EXECUTOR_PARAMETER_H
#define IDEMKEY_EXECUTOR_PARAMETER_H

#include "fmgr.h"
#include "utils/jsonb.h"

typedef struct Parameter
{
	Oid type;
	Oid base_type; /* the same, unless that is a domain */
	int32 base_typmod;
	bool structured; /* an array or a row */
	Oid input_argument;
	FmgrInfo input;
	void *domain_cache;
} Parameter;

extern void parameter_init(Parameter *parameter, Oid type,
						   MemoryContext context);
extern Datum parameter_from_json(Parameter *parameter, JsonbValue *value,
								 bool *isnull);

#endif /* IDEMKEY_EXECUTOR_PARAMETER_H */
