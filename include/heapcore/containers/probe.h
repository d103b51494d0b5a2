// Finds containers by their shapes, without debug information.
//
// Containers are found from their headers. The words of all roots and blocks are sorted into a few
// classes, many at a time, and a decoder looks only at the places whose classes its header needs.
// It is fooled by a struct that has a header's very layout, such as a C buffer with a pointer, a
// length and a capacity, and by a stale header whose block has been reused at the same size. Of the
// second kind, those that have a rival or lie in spare capacity are weeded out.
#pragma once

#include <heapcore/containers/table.h>
#include <heapcore/graph/roots.h>

// Further work on each batch of blocks, while the search has it in the cache. It runs on any
// thread, and may see a batch twice. `table` has the places of the ids in [from, to), or is NULL.
struct hc_probe_companion {
	void (*look)(void *context, const struct hc_offset_table *table, size_t from, size_t to);
	void *context;
};

// Never NULL. Sets `spare_words` to the sorted references in the containers' unused capacity.
struct hc_container_table *hc_probe_for_containers(const struct hc_roots *roots,
						   struct hc_probe_companion companion,
						   hc_u64s *spare_words);

// Appends the addresses of the references among the words that a range in or near the block
// touches.
void hc_list_references(const struct hc_heap *heap, const struct hc_allocation *block,
			struct hc_range range, hc_u64s *out);
// Sorts addresses, and drops the repeats.
void hc_sort_distinct(hc_u64s *words);
