/*
 * array.h
 *		A growing array of pointers, since frontend code has no List.
 */
#ifndef IDEMKEY_CLI_ARRAY_H
#define IDEMKEY_CLI_ARRAY_H

/* A zeroed Array is empty. */
typedef struct Array
{
	void **items;
	int count;
	int capacity;
} Array;

static inline void
array_append(Array *array, const void *item)
{
	if (array->count == array->capacity)
	{
		array->capacity = Max(8, array->capacity * 2);
		array->items =
			pg_realloc(array->items, array->capacity * sizeof(void *));
	}
	array->items[array->count++] = (void *) item;
}

static inline bool
array_has_string(const Array *array, const char *string)
{
	for (int i = 0; i < array->count; i++)
	{
		if (strcmp(array->items[i], string) == 0)
			return true;
	}
	return false;
}

/*
 * Append a string unless the array has an equal one.  Returns true if it did.
 */
static inline bool
array_add_string(Array *array, const char *string)
{
	if (array_has_string(array, string))
		return false;
	array_append(array, string);
	return true;
}

/* Sort the items.  compare() gets pointers to two items, as from qsort(). */
static inline void
array_sort(Array *array, int (*compare)(const void *, const void *))
{
	if (array->count > 1)
		qsort(array->items, array->count, sizeof(void *), compare);
}

/* The item of a sorted array that equals key, or NULL */
static inline void *
array_search(const Array *array, const void *key,
			 int (*compare)(const void *, const void *))
{
	void **found = NULL;

	if (array->count > 0)
		found =
			bsearch(&key, array->items, array->count, sizeof(void *), compare);
	return found ? *found : NULL;
}

#endif /* IDEMKEY_CLI_ARRAY_H */
