#include "analysis/reach/libc_lists.h"

#include <heapcore/graph/search.h>
#include <heapcore/util/text.h>

// struct _IO_FILE, whose layout is part of the ABI.
enum {
	STREAM_MAGIC = 0xfbad,
	CHAIN_WORD = 13,
	STREAM_WORDS_64 = 27,
	STREAM_WORDS_32 = 37
};

// A thread can still be joined as long as its pthread_t is somewhere.
struct hc_total hc_find_lost_threads(struct hc_analysis *analysis, const hc_anchors *anchors,
				     hc_u64s *slots)
{
	const struct hc_process *process = analysis->process;
	HC_FREE_VEC hc_sought_list handles = {0};
	struct hc_total lost = {0};

	HC_EACH(stack, &process->stacks)
		if (stack->is_unjoined)
			HC_PUSH(&handles,
				{{stack->handle, stack->handle + 1}, .ignored = stack->range});
	hc_search_pointers(analysis->roots, analysis->heap->used, &handles);
	HC_EACH(handle, &handles)
		if (!handle->is_found)
			hc_total_add(&lost, (struct hc_total){1, hc_range_size(handle->ignored)});
	HC_EACH(anchor, anchors) {
		const struct hc_stack *stack =
			lost.count ? HC_RANGE_FIND(&process->stacks, anchor->slot) : NULL;
		const struct hc_sought *handle =
			stack ? HC_RANGE_FIND(&handles, stack->handle) : NULL;
		if (handle && !handle->is_found)
			HC_PUSH(slots, anchor->slot);
	}
	return lost;
}

static bool is_stream(const struct hc_mem *mem, uint64_t address)
{
	return hc_mem_peek32(mem, address) >> 16 == STREAM_MAGIC;
}

// A static program's libc has no module of its own, but its lists have names. A program may
// assign a stream of its own to stdout.
static bool is_list_of_libc(struct hc_analysis *analysis, uint64_t slot)
{
	const struct hc_module *module = hc_core_module(analysis->core, slot);
	struct hc_symbol symbol = {.name = ""};

	if (!module)
		return false;
	hc_binaries_symbol(analysis->binaries, slot, &symbol);
	if (hc_starts_with(module->name, "libc.so") || hc_starts_with(module->name, "libc-"))
		return !hc_starts_with(symbol.name, "std");
	return hc_starts_with(symbol.name, "_IO_") || !strcmp(symbol.name, "freeres_list");
}

// Besides the chain of all open streams, there are back links, and a list that exit() makes.
static void add_links_of(const struct hc_heap *heap, uint64_t stream, hc_u64s *slots)
{
	const struct hc_mem *mem = heap->mem;
	uint64_t words = mem->word == 8 ? STREAM_WORDS_64 : STREAM_WORDS_32;
	struct hc_words fields = {
		.mem = mem, .rest = {stream + CHAIN_WORD * mem->word, stream + words * mem->word}};

	while (hc_words_next(&fields)) {
		hc_id target = hc_heap_find(heap, fields.value);
		if (hc_heap_is_used(heap, target) && target != hc_heap_find(heap, stream) &&
		    is_stream(mem, hc_heap_get(heap, target).address))
			HC_PUSH(slots, fields.address);
	}
}

void hc_find_stream_links(struct hc_analysis *analysis, const hc_anchors *anchors, hc_u64s *slots)
{
	const struct hc_heap *heap = analysis->heap;
	HC_AUTO_MAP seen = {0};

	HC_EACH(anchor, anchors) {
		if (hc_anchor_kind(analysis->roots, anchor) != HC_ROOT_MODULE)
			continue;
		uint64_t stream = hc_heap_get(heap, anchor->target).address;
		if (!is_stream(heap->mem, stream) || !is_list_of_libc(analysis, anchor->slot))
			continue;
		HC_PUSH(slots, anchor->slot);
		for (; is_stream(heap->mem, stream) && !(*hc_map_at(&seen, stream))++;
		     stream = hc_mem_peek(heap->mem, stream + CHAIN_WORD * heap->mem->word))
			add_links_of(heap, stream, slots);
	}
}
