// The containers of Qt 5 and Qt 6, which have the same names and nothing else in common. Only debug
// information tells them. Copies of a container share its blocks, and the first one found owns
// them.
#pragma once

#include "containers/library.h"

extern const struct hc_library hc_qt;
extern const struct hc_container_decoder hc_qt5_array, hc_qt5_list, hc_qt6_array, hc_qt5_hash,
	hc_qt5_map, hc_qt6_hash;

// A 32-bit count at an offset of a block.
static inline uint64_t hc_qt_count(const struct hc_heap *heap, const struct hc_allocation *block,
				   uint64_t offset)
{
	struct hc_object whole = hc_block_object(block, 0);
	uint64_t count;

	hc_object_read(heap->mem, &whole, offset, sizeof(uint32_t), &count);
	return count;
}

// For a header of Qt 5 whose pointer leads to no block: empty ones share a constant.
static inline enum hc_container_state hc_qt5_outside_heap(const struct hc_container *container)
{
	return hc_core_module(container->binding->catalog->core, container->fields[0])
		       ? HC_CONTAINER_EMPTY
		       : HC_CONTAINER_BROKEN;
}
