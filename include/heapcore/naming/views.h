// Views: a pointer to bytes with a length but no capacity, such as `Bytes` or std::string_view.
// For one thread at a time.
#pragma once

#include <heapcore/naming/naming.h>

struct hc_view_search {
	const struct hc_naming *naming;
	void (*found)(struct hc_view_search *search, uint64_t start, uint64_t length);
	struct hc_map by_type; // whether each has a view; the caller ends it
};

// True where the block's type, or that of its elements, has a view somewhere.
bool hc_block_may_have_views(struct hc_view_search *search, hc_id id);
// Reports the views in the block's object, or in the elements that are in use.
void hc_find_views(struct hc_view_search *search, const struct hc_allocation *block);
