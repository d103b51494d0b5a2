#include "naming/sightings.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/debuginfo/catalog.h>
#include <heapcore/util/work.h>

enum {
	WINDOW_IDS = 512,
	MOST_WINDOWS = 1024,
	ALL_OF_A_SIZE = 1024, // after so many, ever fewer are taken
	EXACT_SIZES = 2048,   // larger ones share that allowance by powers of two
	MOST_SIGHTINGS = 1 << 17
};

struct sampler {
	const struct hc_heap *heap;
	const struct hc_core *core;
	struct hc_range modules;
	uint32_t met[EXACT_SIZES + 64];
	struct hc_map sampled, index_of;
	hc_sightings sightings;
};

static bool is_chosen(struct sampler *sampler, const struct hc_allocation *block)
{
	uint32_t *met =
		&sampler->met[block->size < EXACT_SIZES
				      ? block->size
				      : EXACT_SIZES + (uint64_t)__builtin_clzll(block->size)];

	return !((uint32_t)hc_hash_mix(1, block->id) % (1 + (*met)++ / ALL_OF_A_SIZE));
}

// The low bits of a size often hold flags.
static void weigh_header(const struct hc_heap *heap, const struct hc_allocation *block,
			 struct hc_sighting *sighting)
{
	enum {
		ROUNDING = 32
	};
	uint64_t offset = (uint64_t)sighting->index * heap->mem->word, any = 0;
	bool has_size = false;

	for (unsigned i = 0; i < sighting->index; i++) {
		uint64_t word = hc_block_word(heap, block, i);
		any |= word;
		has_size |= word >= ROUNDING && word <= block->size &&
			    word + offset + ROUNDING >= block->size;
	}
	sighting->after_size += has_size;
	sighting->after_zeros += !any;
}

static void note(struct sampler *sampler, const struct hc_allocation *block, unsigned index,
		 uint64_t value)
{
	const struct hc_heap *heap = sampler->heap;
	uint64_t *number =
		hc_map_at(&sampler->index_of, hc_hash_mix(hc_hash_mix(index, block->size), value));

	if (!*number) {
		HC_PUSH(&sampler->sightings, {block->size, value, index, .example = block->id});
		*number = sampler->sightings.count;
	}
	struct hc_sighting *sighting = &sampler->sightings.items[*number - 1];
	sighting->count++;
	if (!index)
		return;
	if (index * heap->mem->word <= HC_LONGEST_HEADER)
		weigh_header(heap, block, sighting);
	sighting->after_block_pointer += hc_heap_is_used(
		heap, hc_heap_find_start(heap, hc_block_word(heap, block, index - 1)));
}

static void look_at(struct sampler *sampler, const struct hc_allocation *block)
{
	const struct hc_heap *heap = sampler->heap;
	unsigned words = HC_MIN(block->size / heap->mem->word, HC_TAG_WORDS);

	++*hc_map_at(&sampler->sampled, block->size);
	for (unsigned index = 0; index < words; index++) {
		uint64_t value = hc_block_word(heap, block, index);
		if (hc_range_has(sampler->modules, value) && !hc_heap_region(heap, value) &&
		    hc_core_module(sampler->core, value))
			note(sampler, block, index, value);
	}
}

static int by_place(const void *left, const void *right)
{
	const struct hc_sighting *a = left, *b = right;

	return HC_COMPARE(a->size, b->size)	?: HC_COMPARE(a->index, b->index)
					    ?: HC_COMPARE(a->value, b->value);
}

hc_sightings hc_sample_sightings(const struct hc_survey *survey)
{
	const struct hc_heap *heap = survey->roots->heap;
	const struct hc_core *core = survey->catalog->core;
	size_t stride = HC_MAX(heap->count / MOST_WINDOWS, WINDOW_IDS);

	if (!core->modules.count)
		return (hc_sightings){0};
	struct sampler sampler = {
		heap, core,
		.modules = {core->modules.items->range.start, HC_LAST(&core->modules).range.end}};
	for (size_t from = 0;
	     from < heap->count && sampler.sightings.count < MOST_SIGHTINGS && !hc_cancelled();
	     from += stride)
		HC_EACH_ALLOCATION(block, heap, heap->used, from,
				   HC_MIN(from + WINDOW_IDS, heap->count))
			if (!hc_container_table_pattern(survey->containers, block.id) &&
			    !(heap->precise && hc_bit_test(heap->precise, block.id)) &&
			    is_chosen(&sampler, &block))
				look_at(&sampler, &block);
	HC_EACH(sighting, &sampler.sightings)
		sighting->sampled = *hc_map_at(&sampler.sampled, sighting->size);
	HC_SORT(&sampler.sightings, by_place);
	hc_map_deinit(&sampler.sampled);
	hc_map_deinit(&sampler.index_of);
	return sampler.sightings;
}
