#include <heapcore/util/range.h>

static const struct hc_range *range_at(const void *items, size_t item_size, size_t index)
{
	return (const void *)((const char *)items + index * item_size);
}

size_t hc_range_index(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t begun = hc_count_up_to(items, count, item_size, address);

	return begun && range_at(items, item_size, begun - 1)->end > address ? begun - 1 : begun;
}

void *hc_range_find(const void *items, size_t count, size_t item_size, uint64_t address)
{
	size_t index = hc_range_index(items, count, item_size, address);

	if (index == count || range_at(items, item_size, index)->start > address)
		return NULL;
	return (void *)range_at(items, item_size, index);
}

void hc_ranges_normalize(hc_ranges *ranges)
{
	size_t kept = 0;

	HC_SORT(ranges, hc_compare_u64);
	HC_EACH(range, ranges) {
		if (!hc_range_size(*range))
			continue;
		if (kept && range->start <= ranges->items[kept - 1].end)
			ranges->items[kept - 1].end =
				HC_MAX(ranges->items[kept - 1].end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

void hc_ranges_subtract(struct hc_range range, const hc_ranges *holes, hc_ranges *out)
{
	for (size_t i = HC_RANGE_INDEX(holes, range.start);
	     i < holes->count && holes->items[i].start < range.end; i++) {
		if (holes->items[i].start > range.start)
			HC_PUSH(out, {range.start, holes->items[i].start});
		range.start = holes->items[i].end;
	}
	if (range.start < range.end)
		HC_PUSH(out, range);
}

uint64_t hc_ranges_size(const hc_ranges *ranges)
{
	uint64_t size = 0;

	HC_EACH(range, ranges)
		size += hc_range_size(*range);
	return size;
}
