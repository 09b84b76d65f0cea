/*
 * map.h
 *		A map from an object and a name to a pointer.
 */
#ifndef IDEMKEY_MODEL_MAP_H
#define IDEMKEY_MODEL_MAP_H

/* A NULL Map pointer is an empty map. */
typedef struct Map Map;

extern void **map_find(const Map *map, const void *object, const char *name);
extern void **map_enter(Map **map, MemoryContext context, const void *object,
						const char *name);
extern const char *map_name(void *const *place);
extern void *map_alloc(Map *map, Size size);

#endif /* IDEMKEY_MODEL_MAP_H */
