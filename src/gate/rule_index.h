// Finds the rules that match a name without trying each of them.
#pragma once

#include <heapcore/gate/suppressions.h>
#include <heapcore/util/map.h>

struct hc_rule_index {
	const hc_rules *rules;
	struct hc_map last_by_key; // to a rule's index, plus one
	uint32_t *earlier;	   // for each rule, the one before it with its key, likewise
};

struct hc_rule_index hc_rule_index_create(const hc_rules *rules);
void hc_rule_index_deinit(struct hc_rule_index *index);
// Appends the indexes of the rules whose pattern matches, some more than once. Accepts NULL.
void hc_rule_index_find(const struct hc_rule_index *index, const char *name, hc_u32s *out);
