// An offset is a field where many blocks have that size, and a good part of them have a pointer
// there. In full arrays every offset is like that, so a size with very many has none.
#include "analysis/owners/large_structs.h"

enum {
	SAMPLED_IDS = 1 << 17,
	SAMPLED_IN_A_ROW = 256,
	SAMPLED_BYTES = 32 << 20,
	FEWEST_BLOCKS = 8,
	MOST_FIELDS = 64,
	MOST_FIELDS_OF_ONE_KIND = 8
};

uint64_t *hc_sample_blocks(const struct hc_heap *heap)
{
	size_t step = SAMPLED_IN_A_ROW * (heap->count / SAMPLED_IDS + 1);
	uint64_t *sample = hc_bitmap_create(heap->count);
	uint64_t share = SAMPLED_BYTES / (heap->count / step + 1);

	for (size_t from = 0; from < heap->count; from += step) {
		uint64_t bytes = 0;
		HC_EACH_ALLOCATION(block, heap, heap->used, from,
				   HC_MIN(from + SAMPLED_IN_A_ROW, heap->count)) {
			if (block.size > HC_LARGEST_SAMPLED || bytes > share)
				continue;
			hc_bit_set(sample, block.id);
			bytes += block.size;
		}
	}
	return sample;
}

struct census {
	const struct hc_heap *heap;
	struct hc_map links, target_sizes; // by size and offset
};

static void count_links(void *context, const struct hc_link *links, size_t count)
{
	struct census *census = context;

	for (const struct hc_link *link = links; link < links + count; link++) {
		uint64_t key = hc_field_key(hc_range_size(link->source_range),
					    link->slot - link->source_range.start);
		if (link->source != link->target && !link->is_weak &&
		    !(*hc_map_at(&census->links, key))++)
			*hc_map_at(&census->target_sizes, key) =
				hc_heap_get(census->heap, link->target).size;
	}
}

struct hc_map hc_find_large_fields(const struct hc_roots *roots, const uint64_t *sample)
{
	const struct hc_heap *heap = roots->heap;
	HC_FREE uint64_t *large = hc_bitmap_create(heap->count);
	struct census census = {.heap = heap};
	struct hc_map fields = {0};
	HC_AUTO_MAP blocks = {0};
	HC_AUTO_MAP steady = {0}; // by size, and by size with that of the targets
	uint64_t key, links;

	HC_EACH_ALLOCATION(block, heap, sample, 0, heap->count) {
		if (block.size <= HC_LARGEST_PLAIN_STRUCT)
			continue;
		hc_bit_set(large, block.id);
		++*hc_map_at(&blocks, block.size);
	}
	hc_scan_links(roots, large, 0, heap->count, count_links, &census);
	for (int is_counted = 0; is_counted < 2; is_counted++) {
		for (size_t at = 0; hc_map_next(&census.links, &at, &key, &links);) {
			uint64_t size = key >> 32, alike = *hc_map_at(&blocks, size);
			uint64_t kind =
				hc_field_key(size, (uint32_t)*hc_map_at(&census.target_sizes, key));
			if (links < FEWEST_BLOCKS || 5 * links < alike)
				continue;
			uint64_t all = *hc_map_at(&steady, size) += !is_counted;
			uint64_t of_kind = *hc_map_at(&steady, kind) += !is_counted;
			if (is_counted && all <= MOST_FIELDS &&
			    (of_kind <= MOST_FIELDS_OF_ONE_KIND || 2 * of_kind < all))
				hc_map_at(&fields, key);
		}
	}
	hc_map_deinit(&census.links);
	hc_map_deinit(&census.target_sizes);
	return fields;
}
