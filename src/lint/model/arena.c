/*
 * arena.c
 *		Small allocations that are freed only with their memory context.
 *
 * A large file makes millions of them, and palloc() would double their size
 * with headers and rounding.  The server's bump allocator is new in 17.
 */
#include "postgres.h"

#include "lint/model/arena.h"

#define MIN_BLOCK ((Size) 256)
#define MAX_BLOCK ((Size) 64 * 1024)

/* The memory is zeroed, and must not be given to pfree() or repalloc(). */
void *
arena_alloc(Arena *arena, Size size)
{
	char *start;

	size = MAXALIGN(size);
	if (size > arena->left)
	{
		arena->left = Max(size, Min(MAX_BLOCK, Max(MIN_BLOCK, arena->used)));
		arena->next = MemoryContextAllocZero(arena->context, arena->left);
	}
	start = arena->next;
	arena->next += size;
	arena->left -= size;
	arena->used += size;
	return start;
}

char *
arena_string(Arena *arena, const char *string)
{
	Size size = strlen(string) + 1;

	return memcpy(arena_alloc(arena, size), string, size);
}

/*
 * lappend(), in 32 bytes for a first item where that takes 80.  Such a list can
 * be read as any other, but only this function and the next may change it.
 */
List *
arena_append(Arena *arena, List *list, void *item)
{
	if (list == NIL)
	{
		list = arena_alloc(arena, sizeof(List) + sizeof(ListCell));
		*list = (List){T_List, 0, 1, list->initial_elements};
	}
	else if (list->length == list->max_length)
	{
		Size size = list->length * sizeof(ListCell);

		list->elements =
			memcpy(arena_alloc(arena, 2 * size), list->elements, size);
		list->max_length *= 2;
	}
	list->elements[list->length++].ptr_value = item;
	return list;
}

/* list_delete_ptr() for such a list */
List *
arena_remove(List *list, const void *item)
{
	for (int i = 0; i < list_length(list); i++)
	{
		if (list_nth(list, i) != item)
			continue;
		if (list->length == 1)
			return NIL;
		list->length--;
		memmove(&list->elements[i], &list->elements[i + 1],
				(list->length - i) * sizeof(ListCell));
		break;
	}
	return list;
}
