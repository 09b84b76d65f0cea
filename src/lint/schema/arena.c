/*
 * arena.c
 *		Small allocations that are freed only with their memory context.
 *
 * A large file makes millions of them, and palloc() would double their size
 * with headers and rounding.  The server's bump allocator is new in 17.
 */
#include "postgres.h"

#include "lint/schema/arena.h"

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
