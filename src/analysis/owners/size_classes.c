#include "analysis/owners/size_classes.h"

struct classifying {
	const struct hc_heap *heap;
	uint8_t *classes;
};

static void classify_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct hc_heap *heap = ((struct classifying *)context)->heap;
	uint8_t *classes = ((struct classifying *)context)->classes;
	HC_FREE struct hc_offset_table *places = hc_realloc(NULL, 1, sizeof(*places));

	(void)worker;
	if (hc_offset_table_fill(places, heap, from, to)) {
		for (size_t id = from; id < to; id++)
			classes[id] = hc_size_class(places->sizes[id - from]);
		return;
	}
	HC_EACH_ALLOCATION(allocation, heap, heap->used, from, to)
		classes[allocation.id] = hc_size_class(allocation.size);
}

uint8_t *hc_size_classes_create(const struct hc_heap *heap)
{
	struct classifying classifying = {heap, hc_alloc_table(heap->count, 1)};

	hc_heap_parallel(heap, "sorting blocks by size", classify_block, &classifying);
	return classifying.classes;
}
