// A rule's key is a few bytes of its pattern, which any name that matches must have too: those that
// the fewest rules before it have. Rules without so many plain bytes in a row have the key 0.
#include "gate/rule_index.h"

#include <string.h>

enum {
	KEY_BYTES = 5
};

static uint64_t key_at(const char *text)
{
	uint64_t key = 0;

	memcpy(&key, text, KEY_BYTES);
	return key;
}

static uint64_t choose_key(const char *pattern, struct hc_map *uses)
{
	uint64_t best = 0, fewest = UINT64_MAX;

	for (const char *at = pattern; *at; at++) {
		if (strcspn(at, "*^$") < KEY_BYTES)
			continue;
		uint64_t before = (*hc_map_at(uses, key_at(at)))++;
		best = before <= fewest ? key_at(at) : best;
		fewest = HC_MIN(before, fewest);
	}
	return best;
}

struct hc_rule_index hc_rule_index_create(const hc_rules *rules)
{
	struct hc_rule_index index = {rules, .earlier = hc_alloc(rules->count, sizeof(uint32_t))};
	HC_AUTO_MAP uses = {0};

	for (size_t i = 0; i < rules->count; i++) {
		uint64_t *last =
			hc_map_at(&index.last_by_key, choose_key(rules->items[i].pattern, &uses));
		index.earlier[i] = *last;
		*last = i + 1;
	}
	return index;
}

void hc_rule_index_deinit(struct hc_rule_index *index)
{
	hc_map_deinit(&index->last_by_key);
	free(index->earlier);
}

static void try_key(const struct hc_rule_index *index, uint64_t key, const char *name, hc_u32s *out)
{
	const uint64_t *last = hc_map_find(&index->last_by_key, key);

	for (uint32_t number = last ? *last : 0; number; number = index->earlier[number - 1])
		if (hc_rule_matches_name(&index->rules->items[number - 1], name))
			HC_PUSH(out, number - 1);
}

void hc_rule_index_find(const struct hc_rule_index *index, const char *name, hc_u32s *out)
{
	if (!name)
		return;
	try_key(index, 0, name, out);
	for (size_t at = 0, length = strlen(name); at + KEY_BYTES <= length; at++)
		try_key(index, key_at(name + at), name, out);
}
