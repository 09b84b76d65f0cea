/*
 * create.c
 *		What every CREATE has in common: IF NOT EXISTS, and a name that is
 *taken.
 */
#include "postgres.h"

#include "lint/ddl/create.h"
#include "lint/ddl/drop.h"
#include "lint/model/state.h"

/*
 * Does a CREATE do nothing, because the name is taken?  A DO block that asks
 * first, or catches the error, is taken for IF NOT EXISTS.
 */
bool
creation_skipped(Model *model, const Object *existing, bool if_not_exists)
{
	const SourceStatement *source = model->step->source;

	/* Being mentioned earlier, perhaps in another branch, proves too little. */
	if (existing == NULL || (existing->assumed && !if_not_exists))
		return false;
	return if_not_exists || source->conditions != NIL || source->handled != NIL;
}

/*
 * Make the object that a statement creates.  If the name is taken, the model
 * must be wrong or the statement already applied, and the statement wins.
 */
void *
note_creation(Model *model, ObjectType kind, Object *owner, const char *name,
			  void *node, bool if_clause)
{
	Object *existing =
		object_find(model, kind, name_container(kind, owner), name);
	Object *object;

	if (existing != NULL)
		drop_quietly(model, existing);
	object = object_make(model, kind, owner, name);
	note_conflict(model, note_change(model, CHANGE_CREATE, object, node),
				  if_clause);
	return object;
}
