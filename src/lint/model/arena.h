/*
 * arena.h
 *		Small allocations that are freed only with their memory context.
 */
#ifndef IDEMKEY_MODEL_ARENA_H
#define IDEMKEY_MODEL_ARENA_H

#include "nodes/pg_list.h"

/* To start an arena, zero it and set "context". */
typedef struct Arena
{
	MemoryContext context;
	char *next;
	Size left;
	Size used;
} Arena;

extern void *arena_alloc(Arena *arena, Size size);
extern char *arena_string(Arena *arena, const char *string);
extern List *arena_append(Arena *arena, List *list, void *item);
extern List *arena_remove(List *list, const void *item);

#endif /* IDEMKEY_MODEL_ARENA_H */
