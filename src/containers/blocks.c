#include <heapcore/containers/blocks.h>

bool hc_block_at_slowly(const struct hc_heap *heap, uint64_t pointer, struct hc_allocation *out)
{
	return hc_heap_used_at(heap, pointer, out);
}
