/*
 * step_phase.c
 *		The phase that a statement belongs to: expand, migrate or contract.
 */
#include "postgres.h"

#include "lint/model/old_code.h"
#include "lint/model/step_phase.h"

const char *const phase_names[] = {[PHASE_EXPAND] = "expand",
								   [PHASE_MIGRATE] = "migrate",
								   [PHASE_CONTRACT] = "contract"};

Phase
change_phase(const Model *model, const Change *change)
{
	const Table *table = object_table(change->object);

	/* Nothing that is done to a new table reaches old code. */
	if (object_is_new(model, table != NULL ? &table->object : change->object))
		return PHASE_EXPAND;

	switch (change->kind)
	{
		case CHANGE_CREATE:
		case CHANGE_REPLACE:
		case CHANGE_DROP_NOT_NULL:
		case CHANGE_SET_DEFAULT:
		case CHANGE_ADD_LABEL:
		case CHANGE_ATTACH:
			return PHASE_EXPAND;
		case CHANGE_VALIDATE:
		case CHANGE_RESTART:
		case CHANGE_INSERT:
		case CHANGE_UPDATE:
		case CHANGE_DELETE:
		case CHANGE_DISABLE_TRIGGERS:
		case CHANGE_ENABLE_TRIGGERS:
			return PHASE_MIGRATE;
		case CHANGE_RETYPE:
			if (!retype_harm(change->old_type,
							 ((Column *) change->object)->type))
				return PHASE_EXPAND;
			break;
		case CHANGE_DROP:
		case CHANGE_RENAME:
		case CHANGE_SET_NOT_NULL:
		case CHANGE_DROP_DEFAULT:
		case CHANGE_UNENFORCE:
		case CHANGE_RENAME_LABEL:
		case CHANGE_TRUNCATE:
		case CHANGE_DETACH:
			break;
	}
	return PHASE_CONTRACT;
}

/* The latest phase that any part of a statement belongs to */
Phase
step_phase(const Model *model, const Step *step)
{
	Phase latest = PHASE_NONE;

	foreach_ptr (Change, change, step->changes)
	{
		Phase phase = change_phase(model, change);

		latest = Max(latest, phase);
	}
	return latest;
}
