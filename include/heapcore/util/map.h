// Hash tables. All zeros is an empty one. Threads may share a table that nobody changes.
#pragma once

#include <heapcore/util/vec.h>

// From any 64-bit key to a 64-bit value.
struct hc_map {
	struct hc_map_slot *slots;
	size_t count, capacity;
};

// The key's value, added as 0 if new. The pointer lasts until the next addition.
uint64_t *hc_map_at(struct hc_map *map, uint64_t key);
// NULL where the key is absent.
const uint64_t *hc_map_find(const struct hc_map *map, uint64_t key);
// Steps through the entries in no useful order; `position` starts at 0.
bool hc_map_next(const struct hc_map *map, size_t *position, uint64_t *key, uint64_t *value);
void hc_map_deinit(struct hc_map *map);
#define HC_AUTO_MAP __attribute__((cleanup(hc_map_deinit))) struct hc_map

// Numbers distinct strings from 0 in the order of arrival, and keeps a copy of each.
struct hc_names {
	HC_VEC(char *) list;
	struct hc_map by_hash;
};

uint32_t hc_names_add(struct hc_names *names, const char *text);
bool hc_names_find(const struct hc_names *names, const char *text, uint32_t *index);
// The table's own copy of the text, which lasts as long as the table.
const char *hc_names_intern(struct hc_names *names, const char *text);
void hc_names_deinit(struct hc_names *names);

// `hash` may be a plain small number too: no two pairs of those collide.
static inline uint64_t hc_hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash * 0xff51afd7ed558ccdULL + value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}
uint64_t hc_hash_text(const char *text);
