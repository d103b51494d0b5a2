// How types reach allocations.
//
// A typed pointer makes a claim on the block that it points to. A claim that the block's size and
// contents bear out gives the block a role, and its own pointers claim in turn. Pointers lie: they
// dangle, they are cast, they point to a base or into the middle. So roles have ranks, and a
// higher one replaces a lower; what is doubtful waits until all that is sure has been followed;
// and two sure claims that cannot both hold leave the block without a type.
#pragma once

#include "naming/roles.h"

// Objects that wait to be scanned.
struct hc_scan_task {
	uint64_t address, count;
	struct hc_layout *type;
	hc_id block; // the task lapses if a surer role covers this; or HC_NO_ID
	enum hc_tier tier;
};

// A block that has lost a role, after it may have passed types on.
struct hc_lost_role {
	hc_id id;
	const struct hc_role *role;
};

// What the namers that follow types share while they run.
struct hc_flow {
	struct hc_naming *naming;
	const struct hc_heap *heap;
	const struct hc_mem *mem;
	struct hc_catalog *catalog;
	struct hc_naming_request request;
	const uint64_t *reach; // the blocks that plain pointers may claim
	struct hc_candidates *candidates;
	struct hc_descriptors *descriptors;

	HC_VEC(struct hc_scan_task) now, later;
	unsigned depth;
	struct hc_map visited; // objects that are no block of their own
	bool skipped_inner_objects;

	hc_u32s inner;	     // blocks with an inner object, whose role may yet be improved on
	uint64_t *counted;   // a number near the pointer to it is its length as an array
	uint64_t *pooled;    // it has inner objects of one type in several places
	uint64_t *confirmed; // a second claim agreed with its role
	HC_VEC(struct hc_lost_role) disputes;

	struct hc_table_writer writer;
	hc_u64s spare_words;
	struct hc_map rivals; // for an id, how many more containers claimed it
};
