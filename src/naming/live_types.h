// What the blocks of each struct look like, among those that have their type for sure.
#pragma once

#include <heapcore/debuginfo/layout.h>
#include <heapcore/naming/naming.h>

enum {
	HC_STUDIED_WORDS = 32
};

struct hc_live_types {
	const struct hc_naming *naming;
	HC_VEC(struct hc_live_profile {
		struct hc_layout *type;
		uint8_t classes[HC_STUDIED_WORDS]; // of the values seen in each word
	}) profiles;
	struct hc_map by_type; // to an index above, plus one
};

void hc_live_types_init(struct hc_live_types *live, const struct hc_naming *naming);
void hc_live_types_deinit(struct hc_live_types *live);

enum hc_likeness {
	HC_UNLIKE,
	HC_NO_DIFFERENCE,
	HC_ALIKE
};
enum hc_likeness hc_likeness_to_live(const struct hc_live_types *live,
				     const struct hc_allocation *block, struct hc_layout *type);
// True where each pointer is null, or set, as it is in some live block.
bool hc_has_nulls_like_live(const struct hc_live_types *live, const struct hc_allocation *block,
			    struct hc_layout *type);
