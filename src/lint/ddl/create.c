/*
 * create.c
 *		Logic common to every CREATE: IF NOT EXISTS, and names already in use.
 */
#include "postgres.h"

#include "lint/ddl/create.h"
#include "lint/ddl/drop.h"
#include "lint/model/state.h"

/*
 * Does a CREATE do nothing, because the name is in use?  A statement under a
 * condition or an exception handler is treated as if it had IF NOT EXISTS.
 */
bool
creation_skipped(Model *model, const Object *existing, bool if_not_exists)
{
	const SourceStatement *source = model->step->source;

	/*
	 * An assumed object may only have been named in another branch of a DO
	 * block, which does not show that it exists.
	 */
	if (existing == NULL || (existing->assumed && !if_not_exists))
		return false;
	return if_not_exists || source->conditions != NIL || source->handled != NIL;
}

/*
 * Create the object that a statement creates, and record the Change.  If the
 * name is in use, either the model is wrong or the statement was applied
 * before; we trust the statement, and replace the old object.
 */
void *
note_creation(Model *model, ObjectType kind, Object *owner, const char *name,
			  void *node, bool if_clause)
{
	Object *existing =
		object_find(model, kind, name_container(kind, owner), name);
	Object *object;

	if (existing != NULL && existing->kind == OBJECT_INDEX &&
		!existing->assumed && ((TableIndex *) existing)->valid)
		model->step->name_is_taken = true;
	if (existing != NULL)
		drop_quietly(model, existing);
	object = object_make(model, kind, owner, name);
	note_conflict(model, note_change(model, CHANGE_CREATE, object, node),
				  if_clause);
	return object;
}
