// What each allocation is, and which container it belongs to. Unknown is better than wrong.
// Threads may share a finished naming, except where a function says otherwise.
#pragma once

#include <heapcore/containers/pattern.h>
#include <heapcore/graph/roots.h>
#include <heapcore/naming/labels.h>
#include <heapcore/symbols/binaries.h>

enum {
	HC_HOLDER_BITS = 56
};

struct hc_naming {
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	struct hc_binaries *binaries;
	struct hc_labels labels;
	hc_u64s spare_words; // sorted: the references that lie in a container's unused capacity

	uint64_t *holders; // private: use hc_naming_header() and hc_naming_pattern()
	struct hc_dwarf *flow;

	// For transition.h.
	struct hc_types *types;
	const struct hc_naming *dwarf;
};

struct hc_naming *hc_naming_create(const struct hc_roots *roots, struct hc_binaries *binaries,
				   const uint64_t *anchored, struct hc_caveats *caveats);
void hc_naming_destroy(struct hc_naming *naming);

static inline const struct hc_label *hc_naming_label(const struct hc_naming *naming, hc_id id)
{
	return &naming->labels.list.items[hc_labels_number(&naming->labels, id)];
}

// The address of the header of the container that owns the block. 0 for a block of no container,
// for one that is shared, and where rival headers cannot be told apart.
static inline uint64_t hc_naming_header(const struct hc_naming *naming, hc_id id)
{
	return naming->holders[id] & ((1ULL << HC_HOLDER_BITS) - 1);
}

// NULL where the block has no container's shape. DWARF may give such a block a header all the same.
const struct hc_pattern *hc_naming_pattern(const struct hc_naming *naming, hc_id id);

// True where the block has a header or a pattern.
static inline bool hc_naming_in_container(const struct hc_naming *naming, hc_id id)
{
	return naming->holders[id];
}

// Fetches from memory what the last three functions read.
static inline void hc_naming_prefetch(const struct hc_naming *naming, hc_id id)
{
	__builtin_prefetch(&naming->holders[id]);
}

// How much of a block is in use, by its container or its type. False where nothing says.
bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out);
