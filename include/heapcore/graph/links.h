// The references that allocations and roots hold, found in bulk.
#pragma once

#include <heapcore/graph/roots.h>

struct hc_link {
	struct hc_range source_range;
	uint64_t slot, value;
	hc_id source, target;
};

enum {
	HC_LINK_BATCH = 128
};

// Gives `visit` every word, of the members with ids in [from, to), that points into an allocation,
// used or not. They come in batches, in address order. Dead stack is passed over.
void hc_scan_links(const struct hc_roots *roots, const uint64_t *members, size_t from, size_t to,
		   void (*visit)(void *context, const struct hc_link *links, size_t count),
		   void *context);

// A reference from a root.
struct hc_anchor {
	uint64_t slot; // 0 for one of the roots' values
	uint64_t value;
	hc_id target;
	uint32_t root; // an index into the roots' ranges, or into their values
};
typedef HC_VEC(struct hc_anchor) hc_anchors;

// Those that point into a member of `targets`: in address order, then the values.
void hc_anchors_find(const struct hc_roots *roots, const uint64_t *targets, hc_anchors *out);

static inline enum hc_root_kind hc_anchor_kind(const struct hc_roots *roots,
					       const struct hc_anchor *anchor)
{
	return anchor->slot ? roots->ranges.items[anchor->root].kind
			    : roots->values.items[anchor->root].kind;
}

static inline const struct hc_thread *hc_anchor_thread(const struct hc_roots *roots,
						       const struct hc_anchor *anchor)
{
	return anchor->slot ? roots->ranges.items[anchor->root].thread
			    : roots->values.items[anchor->root].thread;
}

// Vector registers keep whatever memcpy last moved, so they are the least telling of roots.
static inline bool hc_anchor_is_vector(const struct hc_roots *roots, const struct hc_anchor *anchor)
{
	return hc_anchor_kind(roots, anchor) == HC_ROOT_REGISTER &&
	       roots->values.items[anchor->root].register_index < 0;
}

// True where the word looks stale: it is a header's address, or lies among the sorted `idle_words`.
static inline bool hc_is_weak(const struct hc_heap *heap, const hc_u64s *idle_words, uint64_t slot,
			      uint64_t value)
{
	size_t before = HC_COUNT_UP_TO(idle_words, slot);

	return (before && idle_words->items[before - 1] == slot) || hc_heap_is_header(heap, value);
}
// The same for a batch of links, with one search.
void hc_weigh_links(const struct hc_heap *heap, const hc_u64s *idle_words,
		    const struct hc_link *links, size_t count, bool *weak);
