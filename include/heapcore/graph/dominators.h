// Who keeps what alive: an allocation's dominator is the nearest thing that every path to it
// passes.
#pragma once

#include <heapcore/graph/edges.h>
#include <heapcore/graph/tree.h>

// An edge from an owner outside the heap.
struct hc_hold {
	uint32_t owner;
	hc_id target;
	uint8_t rank; // 0 is the strongest
};
typedef HC_VEC(struct hc_hold) hc_holds;

enum {
	HC_WEAKEST_RANK = 5
};

// Drops each hold and edge that leads to what a stronger one reaches. A weak edge has the weakest
// rank, and what hangs from a hold has that hold's. Afterwards no edge is marked weak.
void hc_drop_outranked(struct hc_edges *edges, hc_holds *holds);

// Each node's parent is its dominator. Consumes the edges, to make room. Sorts the holds.
struct hc_tree hc_dominators_find(struct hc_edges *edges, hc_holds *holds);
