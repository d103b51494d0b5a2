// Finds the words of other blocks that point to a block, without the graph of the whole heap.
#pragma once

#include <heapcore/analysis/analysis.h>

enum {
	HC_MOST_HOLDERS = 3
};

struct hc_holding {
	unsigned count;
	struct hc_holding_word {
		hc_id holder;
		uint32_t offset;
	} words[HC_MOST_HOLDERS];
};

// All zeros is one that has not been used.
struct hc_holder_finder {
	bool is_prepared;
	// For a small heap, by id: the first blocks that point to each, plus one. Otherwise NULL.
	uint32_t (*table)[HC_MOST_HOLDERS];
};

// Looks only into `holder`, unless that is HC_NO_ID. On a large heap, only the block's neighbours
// are searched.
struct hc_holding hc_holding_find(struct hc_holder_finder *finder, const struct hc_heap *heap,
				  const struct hc_allocation *block, hc_id holder);
void hc_holder_finder_deinit(struct hc_holder_finder *finder);
