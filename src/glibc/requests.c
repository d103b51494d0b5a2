// How malloc rounds a request.
#include "glibc/malloc.h"

// A request is rounded up to the alignment, and a free chunk is not split where the remainder
// would be smaller than the smallest chunk. memalign can leave one more step of the alignment. That
// is rare and leaves no mark, so it is not allowed for.
static uint64_t slack_in_arena(const struct hc_glibc *glibc, uint64_t size)
{
	bool can_be_smallest_request = size + glibc->word < 2 * glibc->smallest;

	return can_be_smallest_request ? size : glibc->smallest - 1;
}

// A mapping has whole pages. memalign asks for its alignment and a smallest chunk more, and gives
// up only what lies before the aligned address.
static uint64_t slack_in_mapping(const struct hc_glibc *glibc, uint64_t address)
{
	uint64_t header = 2 * glibc->word, alignment = address & -address;
	uint64_t lead = (hc_mem_peek(glibc->mem, address - header) & ~1ULL) + header;
	uint64_t slack = glibc->page + glibc->alignment - 1;

	if (lead > glibc->alignment)
		slack += glibc->smallest + header + alignment - HC_MIN(lead, alignment);
	return slack;
}

struct hc_range hc_glibc_requests_for(const void *state, const struct hc_allocation *allocation)
{
	uint64_t size = allocation->size;
	uint64_t slack = allocation->region->arena == HC_NO_ARENA
				 ? slack_in_mapping(state, allocation->address)
				 : slack_in_arena(state, size);

	return (struct hc_range){size - HC_MIN(slack, size), size + 1};
}
