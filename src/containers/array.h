// What all containers share whose elements lie side by side in one block.
#pragma once

#include <heapcore/containers/decoder.h>

#define HC_LARGEST_CONTAINER (1ULL << 46) // in bytes

// The state of elements that do not start a block.
enum hc_container_state hc_array_outside_block(const struct hc_container *container);

// Finds the block from `data` and `prefix`, and checks that it fits the capacity and `extra` more
// elements.
static inline enum hc_container_state hc_array_find_block(struct hc_container *container,
							  uint64_t extra)
{
	uint64_t bytes;

	if (container->length > container->capacity ||
	    __builtin_mul_overflow(container->capacity + extra, container->element_size, &bytes) ||
	    bytes > HC_LARGEST_CONTAINER)
		return HC_CONTAINER_BROKEN;
	if (!hc_block_at(container->heap, container->data - container->prefix, &container->block))
		return hc_array_outside_block(container);
	enum hc_fit fit =
		hc_request_fit(container->heap, &container->block, container->prefix + bytes);
	if (fit == HC_FIT_ROOMY)
		return HC_CONTAINER_ELSEWHERE;
	return fit == HC_FIT_NOT ? HC_CONTAINER_BROKEN : HC_CONTAINER_HOLDS;
}

// The elements may start anywhere in the block, and wrap around its end.
void hc_array_walk(const struct hc_container *container, enum hc_container_state state,
		   struct hc_container_visitor *visitor);
void hc_array_measure(const struct hc_container *container, const struct hc_allocation *block,
		      enum hc_container_part part, struct hc_use *out);
