// The call stacks of jemalloc's own profiler (MALLOC_CONF=prof:true).
//
// A sampled block has an extent to itself. Where a slab has its bitmap, that extent points at a
// context for the thread, which points at one for the stack. That ends with
//
//     a pointer to the frames | their number | the frames
#include "jemalloc/state.h"

#include <heapcore/util/work.h>

enum {
	WORDS_SEARCHED = 16,
	MOST_FRAMES = 1024
};

// Where the stack's frames are; empty unless `context` is a stack's.
static struct hc_range frames_in(const struct hc_heap *heap, uint64_t context)
{
	unsigned word = heap->mem->word;
	struct hc_allocation block;

	if (!hc_heap_used_at(heap, context, &block))
		return (struct hc_range){0};
	for (uint64_t at = 0; at < 2 * WORDS_SEARCHED * word; at += word) {
		uint64_t frames = hc_allocation_word(heap, &block, at);
		uint32_t depth = hc_allocation_word(heap, &block, at + word);
		if (frames == context + at + 2 * word && depth <= MOST_FRAMES &&
		    at + (2ULL + depth) * word <= block.size)
			return (struct hc_range){frames, frames + (uint64_t)depth * word};
	}
	return (struct hc_range){0};
}

static struct hc_range frames_of_thread_context(const struct hc_heap *heap, uint64_t context)
{
	struct hc_range frames = {0};
	struct hc_allocation block;

	if (hc_heap_used_at(heap, context, &block))
		for (unsigned i = 1; i < WORDS_SEARCHED && !hc_range_size(frames); i++)
			frames = frames_in(heap,
					   hc_allocation_word(heap, &block, i * heap->mem->word));
	return frames;
}

void hc_je_list_samples(const void *state, struct hc_samples *out)
{
	const struct hc_jemalloc *jemalloc = state;
	const struct hc_slabs *slabs = &jemalloc->slabs;
	unsigned word = slabs->mem->word;

	HC_EACH(run, &slabs->runs) {
		const struct hc_je_copy *copy = &jemalloc->copies.items[run->copy];
		if (run->count != 1 || hc_cancelled())
			continue;
		// 5.2 put the time before the context, and 5.3 the request too.
		uint64_t fields = run->record + copy->bitmap_at;
		for (uint64_t at = copy->has_stack_markers ? 8 + word : 0; at <= 8 + word;
		     at += word) {
			struct hc_range frames = frames_of_thread_context(
				slabs->heap, hc_mem_peek(slabs->mem, fields + at));
			uint64_t requested = copy->has_stack_markers
						     ? hc_mem_peek(slabs->mem, fields + 8)
						     : run->size;
			if (!hc_range_size(frames))
				continue;
			HC_PUSH(&out->list, {run->first, requested, frames, copy->module});
			break;
		}
	}
}
