#include <heapcore/util/map.h>

#include <string.h>

struct hc_map_slot {
	uint64_t key, value;
	bool taken;
};

static struct hc_map_slot *probe(const struct hc_map *map, uint64_t key)
{
	size_t at = hc_hash_mix(hc_hash_mix(0, key), 0);

	for (;; at++) {
		struct hc_map_slot *slot = &map->slots[at & (map->capacity - 1)];
		if (!slot->taken || slot->key == key)
			return slot;
	}
}

static void grow(struct hc_map *map)
{
	struct hc_map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->slots = hc_alloc(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].taken)
			*probe(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

uint64_t *hc_map_at(struct hc_map *map, uint64_t key)
{
	if (4 * map->count >= 3 * map->capacity)
		grow(map);
	struct hc_map_slot *slot = probe(map, key);
	if (!slot->taken) {
		*slot = (struct hc_map_slot){.key = key, .taken = true};
		map->count++;
	}
	return &slot->value;
}

const uint64_t *hc_map_find(const struct hc_map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	const struct hc_map_slot *slot = probe(map, key);
	return slot->taken ? &slot->value : NULL;
}

bool hc_map_next(const struct hc_map *map, size_t *position, uint64_t *key, uint64_t *value)
{
	while (*position < map->capacity) {
		const struct hc_map_slot *slot = &map->slots[(*position)++];
		if (slot->taken) {
			*key = slot->key;
			*value = slot->value;
			return true;
		}
	}
	return false;
}

void hc_map_deinit(struct hc_map *map)
{
	free(map->slots);
	*map = (struct hc_map){0};
}

uint64_t hc_hash_text(const char *text)
{
	uint64_t hash = 1;

	while (*text)
		hash = hc_hash_mix(hash, (unsigned char)*text++);
	return hash;
}

// Texts whose hashes collide take the keys that follow. Leaves `key` at the first unused one.
static const uint64_t *find_name(const struct hc_names *names, const char *text, uint64_t *key)
{
	for (*key = hc_hash_text(text);; ++*key) {
		const uint64_t *index = hc_map_find(&names->by_hash, *key);
		if (!index || !strcmp(names->list.items[*index], text))
			return index;
	}
}

bool hc_names_find(const struct hc_names *names, const char *text, uint32_t *index)
{
	uint64_t key;
	const uint64_t *found = find_name(names, text, &key);

	if (found)
		*index = *found;
	return found;
}

uint32_t hc_names_add(struct hc_names *names, const char *text)
{
	uint64_t key;
	const uint64_t *found = find_name(names, text, &key);

	if (found)
		return *found;
	*hc_map_at(&names->by_hash, key) = names->list.count;
	HC_PUSH(&names->list, hc_strdup(text));
	return names->list.count - 1;
}

const char *hc_names_intern(struct hc_names *names, const char *text)
{
	uint32_t index = hc_names_add(names, text);

	return names->list.items[index];
}

void hc_names_deinit(struct hc_names *names)
{
	HC_EACH(name, &names->list)
		free(*name);
	free(names->list.items);
	hc_map_deinit(&names->by_hash);
	*names = (struct hc_names){0};
}
