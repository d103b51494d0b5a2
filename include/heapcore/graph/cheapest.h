// Grows the tree of the cheapest paths from the owners. Most edges cost nothing, so a structure
// goes whole to whoever enters it most cheaply, and a long list is no dearer than a short one.
#pragma once

#include <heapcore/graph/edges.h>
#include <heapcore/graph/tree.h>

enum {
	HC_DEAREST_PATH = 255
};

struct hc_cheapest {
	struct hc_tree tree; // owner number n has position n + 1
	uint64_t *reached;
	uint64_t *has_other_edges; // by id: not all of its edges need be in the tree
	HC_VEC(struct hc_offer {
		uint32_t from; // a position
		hc_id target;
	}) offers[HC_DEAREST_PATH + 1];
};

// What an edge costs, by its grade.
struct hc_tariff {
	uint8_t costs[HC_GRADES];
	uint8_t crowded_costs[HC_GRADES]; // into a member of `crowded`
	const uint64_t *crowded;
};

void hc_cheapest_init(struct hc_cheapest *search, size_t id_count, size_t owner_count);
void hc_cheapest_deinit(struct hc_cheapest *search);
// A way to the target at this cost in all. Of equal ones the first wins. Those that come from one
// position in a row spread side by side.
void hc_cheapest_offer(struct hc_cheapest *search, uint32_t from, hc_id target, unsigned cost);
// Takes up the offers, and adds all that they lead to. It may be called again after more offers.
void hc_cheapest_grow(struct hc_cheapest *search, const struct hc_edges *edges,
		      const struct hc_tariff *tariff);
