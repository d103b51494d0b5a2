// A program's own list may link through the first word too. But most of its nodes are then held by
// nothing else, whereas most blocks that leftovers point at have a proper holder.
#include "analysis/reach/leftover_links.h"

#include <heapcore/graph/mark.h>
#include <heapcore/heap/allocator.h>

enum {
	LINKS_FOR_EACH_SOLE_ONE = 4 // at least, among the blocks of one size
};

static bool is_sole_holder(const struct hc_heap *heap, const struct hc_marks *marks, uint64_t slot)
{
	hc_id target = hc_heap_find(heap, hc_mem_peek(heap->mem, slot));

	return hc_bit_test(marks->reached, target) && !hc_bit_test(marks->surely_reached, target);
}

void hc_find_leftover_links(const struct hc_roots *roots, hc_u64s *slots)
{
	const struct hc_heap *heap = roots->heap;
	hc_u64s candidates = {0};
	HC_AUTO_MAP by_size = {0}; // the number of links, above that of the sole holders

	hc_heap_list_leftover_links(heap, &candidates);
	if (!candidates.count)
		return;
	struct hc_weak_slots weak = hc_weak_slots_create(heap, candidates);
	struct hc_marks marks =
		hc_mark(roots, &(struct hc_mark_rules){HC_ROOTS_ALL, .weak = &weak});
	HC_EACH(slot, &weak.slots)
		*hc_map_at(&by_size, hc_heap_region(heap, *slot)->stride) +=
			1ULL << 32 | is_sole_holder(heap, &marks, *slot);
	HC_EACH(slot, &weak.slots) {
		uint64_t counts = *hc_map_at(&by_size, hc_heap_region(heap, *slot)->stride);
		if (counts >> 32 >= LINKS_FOR_EACH_SOLE_ONE * (counts & UINT32_MAX) &&
		    is_sole_holder(heap, &marks, *slot))
			HC_PUSH(slots, *slot);
	}
	hc_marks_deinit(&marks);
	hc_weak_slots_deinit(&weak);
}
