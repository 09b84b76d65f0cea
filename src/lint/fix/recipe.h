/*
 * recipe.h
 *		Recipes: fixes of several deploys that change a schema under old code.
 */
#ifndef IDEMKEY_FIX_RECIPE_H
#define IDEMKEY_FIX_RECIPE_H

#include "lint/fix/fix.h"
#include "lint/model/model.h"

extern const char *recipe_keyword(const Object *object);
extern void recipe_recovery(Fix *fix, const char *lost);
extern void recipe_drop(Fix *fix, const List *objects);
extern void recipe_batches(Fix *fix, const Script *script, const Table *table,
						   const char *alias, const char *update,
						   bool has_where);
extern void recipe_not_null(Fix *fix, const Column *column);
extern void recipe_replace_column(Fix *fix, const Script *script,
								  const Column *column, const char *old_name,
								  const char *new_name, bool convert);

#endif /* IDEMKEY_FIX_RECIPE_H */
