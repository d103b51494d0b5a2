// What builds each set of the table in sets.c.
#pragma once

#include <heapcore/analysis/sets.h>

typedef struct hc_error *hc_set_builder(struct hc_analysis *analysis,
					const struct hc_set_request *request, struct hc_set *out);

// set_anchors.c
hc_set_builder hc_build_anchor_points, hc_build_static_points, hc_build_stack_points,
	hc_build_register_points, hc_build_thread_only_points;
hc_set_builder hc_build_static_anchored, hc_build_stack_anchored, hc_build_register_anchored,
	hc_build_thread_only_anchored;
// set_neighbours.c
hc_set_builder hc_build_allocation, hc_build_incoming, hc_build_exact_incoming, hc_build_outgoing,
	hc_build_free_outgoing, hc_build_chain, hc_build_reverse_chain, hc_build_retained;
// set_ranges.c
hc_set_builder hc_build_arenas, hc_build_stacks, hc_build_modules, hc_build_writable,
	hc_build_read_only, hc_build_executable, hc_build_inaccessible, hc_build_pointers;
