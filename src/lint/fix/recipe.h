/*
 * recipe.h
 *		Recipes: fixes of several deploys that change a schema under old code.
 */
#ifndef IDEMKEY_FIX_RECIPE_H
#define IDEMKEY_FIX_RECIPE_H

#include "lint/fix/fix.h"
#include "lint/model/step.h"

extern const char *recipe_keyword(const Object *object);
extern void recipe_recovery(Fix *fix, const char *lost);
extern void recipe_drop(Fix *fix, const List *objects);
extern const char *not_null_test(const Column *column);
extern void recipe_not_null(Fix *fix, const Column *column);
extern const char *recipe_require(const char *preface, const Column *column,
								  const Step *step);

#endif /* IDEMKEY_FIX_RECIPE_H */
