/*
 * map.c
 *		A map from an object and a name to a pointer.
 *
 * Entries are never removed and never move, so callers may keep pointers to
 * their values.
 */
#include "postgres.h"

#include "common/hashfn.h"

typedef struct MapItem
{
	void *value; /* must be first: see map_name() */
	const void *object;
	const char *name;
} MapItem;

typedef struct MapBucket
{
	MapItem *item;
	uint32 hash;
	char status;
} MapBucket;

static uint32
hash_item(const MapItem *item)
{
	return hash_combine(
		murmurhash32((uint32) (uintptr_t) item->object),
		hash_bytes((const unsigned char *) item->name, strlen(item->name)));
}

#define SH_PREFIX buckets
#define SH_ELEMENT_TYPE MapBucket
#define SH_KEY_TYPE MapItem *
#define SH_KEY item
#define SH_HASH_KEY(table, key) hash_item(key)
#define SH_EQUAL(table, a, b)                                                  \
	((a)->object == (b)->object && strcmp((a)->name, (b)->name) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, bucket) ((bucket)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#include "lint/model/arena.h"
#include "lint/model/map.h"

struct Map
{
	buckets_hash *buckets;
	Arena arena;
};

/* Return a pointer to an entry's value, or NULL if there is no entry. */
void **
map_find(const Map *map, const void *object, const char *name)
{
	MapItem key = {NULL, object, name};
	MapBucket *bucket = map ? buckets_lookup(map->buckets, &key) : NULL;

	return bucket != NULL ? &bucket->item->value : NULL;
}

/*
 * Find or create an entry, and return a pointer to its value.  The value of a
 * new entry is NULL.
 */
void **
map_enter(Map **map, MemoryContext context, const void *object,
		  const char *name)
{
	MapItem key = {NULL, object, name};
	MapBucket *bucket;
	bool found;

	if (*map == NULL)
	{
		*map = MemoryContextAlloc(context, sizeof(Map));
		**map = (Map){buckets_create(context, 16, NULL), {context}};
	}

	bucket = buckets_insert((*map)->buckets, &key, &found);
	if (!found)
	{
		key.name = name[0] ? arena_string(&(*map)->arena, name) : "";
		bucket->item = map_alloc(*map, sizeof(MapItem));
		*bucket->item = key;
	}
	return &bucket->item->value;
}

/* Given a pointer to an entry's value, return the map's copy of its name. */
const char *
map_name(void *const *place)
{
	return ((const MapItem *) place)->name;
}

/* Allocate zeroed memory that lasts as long as the map, which must exist. */
void *
map_alloc(Map *map, Size size)
{
	return arena_alloc(&map->arena, size);
}
