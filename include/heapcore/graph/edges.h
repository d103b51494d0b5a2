// The references between allocations, as flat arrays. Immutable once built.
#pragma once

#include <heapcore/graph/links.h>

// An edge is its target's id, with this bit where it is weak.
#define HC_WEAK 0x80000000U
// Graded edges have a small number above the id instead, unless the ids need those bits.
enum {
	HC_GRADES = 8,
	HC_GRADE_SHIFT = 28,
	HC_NO_EDGE = UINT8_MAX
};

struct hc_edges {
	size_t count; // of ids
	// For each id: HC_NO_ID; its one strong edge, so that a chain costs one read a step; or
	// HC_WEAK plus where its block's list has the number of its edges, and then those.
	uint32_t *heads;
	uint32_t **lists;
	HC_VEC(void *) slabs;
	bool has_weak;
	uint32_t id_mask;
};

struct hc_edge_rules {
	const uint64_t *members; // both ends of an edge are among these, and differ
	// Sets `weak[i]` for each link; NULL to take its own `is_weak`. Called from several
	// threads.
	void (*weigh)(const void *context, const struct hc_link *links, size_t count, bool *weak);
	const void *context;
	const struct hc_weak_slots *weak_slots; // these two are as in hc_scan_rules
	uint64_t *passed;
	// In place of `weigh`: sets a grade for each link, or HC_NO_EDGE to leave it out.
	void (*grade)(const void *context, const struct hc_link *links, size_t count,
		      uint8_t *grades);
};

struct hc_edges *hc_edges_create(const struct hc_roots *roots, const struct hc_edge_rules *rules);
void hc_edges_destroy(struct hc_edges *edges);
HC_DEFINE_AUTO(hc_edges)

static inline unsigned hc_edge_grade(const struct hc_edges *edges, uint32_t edge)
{
	return (edge & ~edges->id_mask) >> HC_GRADE_SHIFT;
}

struct hc_edge_list {
	const uint32_t *items;
	size_t count;
};

// In the order of their slots; the same edge twice in a row is kept once.
static inline struct hc_edge_list hc_edges_from(const struct hc_edges *edges, hc_id id)
{
	uint32_t head = edges->heads[id];

	if (head < HC_WEAK || head == HC_NO_ID)
		return (struct hc_edge_list){&edges->heads[id], head != HC_NO_ID};
	const uint32_t *list = edges->lists[id / HC_BLOCK_IDS] + (head - HC_WEAK);
	return (struct hc_edge_list){list + 1, list[0]};
}

// What hc_edges_from() will read second, for a prefetch.
static inline const void *hc_edges_from_early(const struct hc_edges *edges, hc_id id)
{
	uint32_t head = edges->heads[id];

	return head < HC_WEAK || head == HC_NO_ID
		       ? NULL
		       : edges->lists[id / HC_BLOCK_IDS] + (head - HC_WEAK);
}

// Adds to `reached` all that the ids in `pending` lead to, which must be in it already. Leaves
// `pending` empty.
void hc_edges_flood(const struct hc_edges *edges, bool follow_weak, hc_u32s *pending,
		    uint64_t *reached);
// Likewise from all that is in `reached`.
void hc_edges_spread(const struct hc_edges *edges, bool follow_weak, uint64_t *reached);
