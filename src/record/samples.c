// Call stacks from an allocator's own sampling profiler, in the form of the recorder's tables.
//
// A profiler samples a block with a chance of 1 - exp(-size / interval). The interval is not to be
// found in the core, so it is chosen such that the samples stand for all of the used bytes.
#include "record/reader.h"

#include <heapcore/heap/allocator.h>
#include <heapcore/util/work.h>

#include <math.h>

static uint64_t used_bytes_of(const struct hc_allocator *allocator)
{
	return hc_heap_total(allocator->own, allocator->own->used).bytes;
}

uint64_t hc_record_sample_weight(uint64_t interval, uint64_t requested)
{
	double chance = interval ? -expm1(-(double)HC_MAX(requested, 1) / (double)interval) : 1;

	return (uint64_t)(HC_RECORD_ONE / chance);
}

// 0 where nearly all blocks were sampled.
static uint64_t estimate_interval(const struct hc_heap *heap, const struct hc_samples *samples)
{
	enum {
		STEPS = 40
	};
	double used = (double)used_bytes_of(samples->sampler), low = 0, high = UINT32_MAX;
	HC_FREE uint64_t *sizes = hc_alloc(samples->list.count, sizeof(*sizes));

	for (size_t i = 0; i < samples->list.count; i++)
		sizes[i] =
			hc_heap_get(heap, hc_heap_find(heap, samples->list.items[i].address)).size;
	for (int step = 0; step < STEPS && !hc_cancelled(); step++) {
		double middle = (low + high) / 2, bytes = 0;
		for (size_t i = 0; i < samples->list.count; i++)
			bytes += (double)sizes[i] / HC_RECORD_ONE *
				 (double)hc_record_sample_weight((uint64_t)middle,
								 samples->list.items[i].requested);
		*(bytes < used ? &low : &high) = middle;
	}
	return (uint64_t)low;
}

// The allocator's own frames are left out where it has a library to itself.
static uint32_t add_stack(struct hc_record_tables *tables, const struct hc_mem *mem,
			  const struct hc_sample *sample)
{
	struct hc_words words = {.mem = mem, .rest = sample->frames};
	struct hc_record_stack stack = {.first_frame = tables->frames.count};
	bool is_inside = strstr(sample->module->name, "malloc") && !sample->module->is_executable;

	while (hc_words_next(&words)) {
		is_inside = is_inside && hc_range_has(sample->module->range, words.value) &&
			    words.address + mem->word < sample->frames.end;
		if (!is_inside)
			HC_PUSH(&tables->frames, {words.value, NULL});
	}
	stack.depth = tables->frames.count - stack.first_frame;
	if (stack.depth)
		HC_PUSH(&tables->stacks, stack);
	return stack.depth ? tables->stacks.count : 0;
}

static void keep_used(const struct hc_heap *heap, struct hc_samples *samples)
{
	struct hc_allocation block;
	size_t kept = 0;

	HC_EACH(sample, &samples->list) {
		if (!hc_heap_used_at(heap, sample->address, &block))
			continue;
		if (sample->requested > block.size || block.size - sample->requested > UINT32_MAX)
			sample->requested = block.size;
		samples->list.items[kept++] = *sample;
	}
	samples->list.count = kept;
}

struct hc_record_tables *hc_record_tables_from_samples(const struct hc_heap *heap)
{
	struct hc_samples samples = {0};
	HC_AUTO_MAP stack_numbers = {0};

	hc_heap_list_samples(heap, &samples);
	keep_used(heap, &samples);
	if (!samples.list.count) {
		free(samples.list.items);
		return NULL;
	}
	struct hc_record_tables *tables = HC_NEW(struct hc_record_tables);
	tables->profiler = samples.sampler->ops->name;
	tables->sample_interval = estimate_interval(heap, &samples);
	tables->notes = hc_alloc_table(heap->count + 1, sizeof(*tables->notes));
	HC_PUSH(&tables->moments, {0, 0});
	HC_EACH(sample, &samples.list) {
		struct hc_allocation block = hc_heap_get(heap, hc_heap_find(heap, sample->address));
		uint64_t *number = hc_map_at(&stack_numbers, sample->frames.start);
		uint64_t weight =
			hc_record_sample_weight(tables->sample_interval, sample->requested);
		*number = *number ?: add_stack(tables, heap->mem, sample);
		if (!*number)
			continue;
		tables->notes[block.id] =
			(struct hc_record_note){*number, block.size - sample->requested, 0};
		struct hc_record_stack *stack = &tables->stacks.items[*number - 1];
		hc_total_add(&stack->live,
			     (struct hc_total){weight, hcr_weighted(weight, sample->requested)});
		stack->allocated = stack->live;
	}
	free(samples.list.items);
	return tables;
}
