// The one scanner of references. Marking, edges and listings all see the heap through it, so they
// agree on what counts: aligned words outside dead stack that point into an allocation, or what a
// runtime says of its objects.
#pragma once

#include <heapcore/graph/roots.h>

struct hc_link {
	struct hc_range source_range;
	uint64_t slot, value;
	hc_id source, target; // the source is HC_NO_ID for a root
	bool is_to_start;     // or the runtime vouches for it
	// The word looks stale: it is the address of a chunk's header, or lies in a weak slot.
	bool is_weak;
};

// Places whose words are likely leftovers. All zeros is an empty set.
struct hc_weak_slots {
	hc_u64s slots;	   // sorted
	uint64_t *holders; // by id: the allocations that have any
};
// Sorts the slots, and takes them over.
struct hc_weak_slots hc_weak_slots_create(const struct hc_heap *heap, hc_u64s slots);
void hc_weak_slots_deinit(struct hc_weak_slots *weak);

enum {
	HC_LINK_BATCH = 512 // at most
};
// Gets the links in the order in which their sources were given. Targets may be free.
typedef void hc_link_visitor(void *context, const struct hc_link *links, size_t count);

struct hc_scan_rules {
	const struct hc_roots *roots;
	hc_link_visitor *visit;
	void *context;
	// Each of the rest may be NULL.
	const struct hc_weak_slots *weak;
	// Gains each allocation at whose very end, in the gap before the next, a word points.
	// Threads may share this bitmap.
	uint64_t *passed;
	// Takes all but the head of each large allocation, for the caller to scan as a range.
	hc_ranges *deferred;
};

// Collects words, and visits them in batches. For one thread.
struct hc_scanner;
struct hc_scanner *hc_scanner_create(const struct hc_scan_rules *rules);
void hc_scanner_destroy(struct hc_scanner *scanner);
HC_DEFINE_AUTO(hc_scanner)

// Each of these has visited all that it found by the time that it returns.
void hc_scan_ids(struct hc_scanner *scanner, const hc_id *ids, size_t count);
// The members with ids in [from, to), in address order.
void hc_scan_members(struct hc_scanner *scanner, const uint64_t *members, size_t from, size_t to);
// Memory that holds no dead stack; its links have no source.
void hc_scan_range(struct hc_scanner *scanner, struct hc_range range);

// The same as hc_scan_members(), with a scanner of its own that knows no weak slots.
void hc_scan_links(const struct hc_roots *roots, const uint64_t *members, size_t from, size_t to,
		   hc_link_visitor *visit, void *context);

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

// True where the word looks stale: it is a header's address, or lies among the sorted
// `spare_words`.
static inline bool hc_is_weak(const struct hc_heap *heap, const hc_u64s *spare_words, uint64_t slot,
			      uint64_t value)
{
	size_t before = HC_COUNT_UP_TO(spare_words, slot);

	return (before && spare_words->items[before - 1] == slot) || hc_heap_is_header(heap, value);
}
// The same for a batch of links, with one search.
void hc_weigh_links(const hc_u64s *spare_words, const struct hc_link *links, size_t count,
		    bool *weak);
