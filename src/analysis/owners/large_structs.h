// Tells the fields of large blocks without a type from the elements of arrays and pools.
#pragma once

#include <heapcore/graph/links.h>

// In a block no larger than this, every offset is taken for a field.
enum {
	HC_LARGEST_PLAIN_STRUCT = 512
};

// The sizes and offsets of those fields; release with hc_map_deinit().
struct hc_map hc_find_large_fields(const struct hc_roots *roots, const uint64_t *sample);

static inline uint64_t hc_field_key(uint64_t size, uint64_t offset)
{
	return size << 32 | offset;
}

static inline bool hc_is_field(const struct hc_map *large_fields, const struct hc_link *link)
{
	uint64_t size = hc_range_size(link->source_range);

	return size <= HC_LARGEST_PLAIN_STRUCT ||
	       hc_map_find(large_fields, hc_field_key(size, link->slot - link->source_range.start));
}

// About a hundred thousand used blocks from all over the heap, without the huge ones.
uint64_t *hc_sample_blocks(const struct hc_heap *heap);
enum {
	HC_LARGEST_SAMPLED = 64 << 10
};
