// Whether a block can be the answer to a request of some size.
#pragma once

#include <heapcore/heap/heap.h>

enum hc_fit {
	HC_FIT_NOT,   // the block is too small
	HC_FIT_ROOMY, // the allocator would not have given so much
	HC_FIT_LOOSE, // it may have, as where the rest of a free block is too small to keep
	HC_FIT_TIGHT, // it usually does
};

// The step between the sizes of neighbouring blocks. 0 where their size is fixed.
static inline uint64_t hc_size_step(const struct hc_allocation *block)
{
	return block->region->cells ? 1U << block->region->shift : 0;
}

static inline enum hc_fit hc_request_fit(const struct hc_heap *heap,
					 const struct hc_allocation *block, uint64_t request)
{
	uint64_t step = hc_size_step(block);

	if (request > block->size)
		return HC_FIT_NOT;
	if (block->size - request < step)
		return HC_FIT_TIGHT;
	if (request < hc_heap_requests_for(heap, block).start)
		return HC_FIT_ROOMY;
	return step && block->size >= 2 * step ? HC_FIT_LOOSE : HC_FIT_TIGHT;
}

static inline bool hc_request_fits(const struct hc_heap *heap, const struct hc_allocation *block,
				   uint64_t request)
{
	return request && hc_request_fit(heap, block, request) >= HC_FIT_LOOSE;
}
