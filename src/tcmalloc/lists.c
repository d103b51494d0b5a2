// The three kinds of list that hold free blocks. Each is held against its own count.
#include "tcmalloc/state.h"

#include <heapcore/util/work.h>

enum {
	SLOTS_AT = 128, // in a central list: pairs of a head and a tail
	SLOTS_IN_USE_AT = 1152,
	MOST_SLOTS = 64,
	CACHE_LIST_SIZE = 32
};

// A broken list is one fault, not also a wrong count.
static void take_counted(struct hc_slabs *slabs, struct hc_free_entry head, uint64_t expected)
{
	size_t faults = slabs->faults.count;

	head.block = hc_mem_peek(slabs->mem, head.slot);
	if (hc_slabs_take_list(slabs, head) != expected && faults == slabs->faults.count)
		slabs->mismatches++;
}

static void take_span_list(struct hc_slabs *slabs, const struct hc_run *run)
{
	const uint8_t *span = hc_mem_view(slabs->mem, run->record, HC_TC_SPAN_SIZE);
	uint16_t out = hc_load(span + HC_TC_SPAN_OUT, 4);

	if (span[HC_TC_SPAN_CLASS])
		take_counted(slabs,
			     (struct hc_free_entry){.size = run->size,
						    .slot = run->record + HC_TC_SPAN_LIST,
						    .list = "a span's free list"},
			     run->count - out);
}

// Slots beyond those in use are stale.
static void take_transfer_slots(struct hc_slabs *slabs, uint64_t central, uint64_t size)
{
	uint64_t in_use = hc_mem_peek32(slabs->mem, central + SLOTS_IN_USE_AT);

	slabs->mismatches += in_use > MOST_SLOTS;
	for (uint64_t i = 0; i < HC_MIN(in_use, MOST_SLOTS); i++) {
		uint64_t slot = central + SLOTS_AT + 16 * i;
		hc_slabs_take_list(slabs,
				   (struct hc_free_entry){hc_mem_peek(slabs->mem, slot), size, slot,
							  "a transfer cache", false, 0});
	}
}

// Each thread's storage points at its cache.
static void find_threads(const struct hc_slabs *slabs, const struct hc_tc_copy *copy,
			 struct hc_map *tids)
{
	HC_EACH(cache, &copy->caches)
		hc_map_at(tids, *cache);
	HC_EACH(storage, &slabs->process->storage) {
		struct hc_words words = {.mem = slabs->mem, .rest = storage->range};
		while (storage->thread && hc_words_next(&words))
			if (words.value && hc_map_find(tids, words.value))
				*hc_map_at(tids, words.value) = storage->thread->tid;
	}
}

void hc_tc_free_blocks(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number)
{
	HC_AUTO_MAP tids = {0};

	find_threads(slabs, copy, &tids);
	HC_EACH(run, &slabs->runs)
		if (run->copy == number && run->state == HC_RUN_ACTIVE && !hc_cancelled())
			take_span_list(slabs, run);
	for (uint64_t class = 1; class < copy->class_count; class ++) {
		take_transfer_slots(slabs, copy->central_lists + class * HC_TC_CENTRAL_SIZE,
				    copy->sizes[class]);
		HC_EACH(cache, &copy->caches) {
			uint64_t list = *cache + class * CACHE_LIST_SIZE;
			take_counted(slabs,
				     (struct hc_free_entry){0, copy->sizes[class], list,
							    "a thread's cache", true,
							    *hc_map_at(&tids, *cache)},
				     hc_mem_peek32(slabs->mem, list + 8));
		}
	}
}
