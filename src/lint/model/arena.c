/*
 * arena.c
 *		Small allocations that are freed only with their memory context.
 *
 * A large file makes millions of them, and palloc() would double their size
 * with headers and rounding.  We cannot use the server's bump allocator, which
 * is new in PostgreSQL 17.
 */
#include "postgres.h"

#include "lint/model/arena.h"

#define MIN_BLOCK ((Size) 256)
#define MAX_BLOCK ((Size) 64 * 1024)

/* Allocate zeroed memory.  It must not be passed to pfree() or repalloc(). */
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
 * Like lappend(), but a list of one item takes 32 bytes in place of 80.  The
 * result can be read as any List, but only arena_append() and arena_remove()
 * may change it.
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

/* Like list_delete_ptr(), for a list made by arena_append() */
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
