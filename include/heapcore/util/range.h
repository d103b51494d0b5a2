// Half-open address ranges, and sets of them.
#pragma once

#include <heapcore/util/vec.h>

struct hc_range {
	uint64_t start, end;
};
typedef HC_VEC(struct hc_range) hc_ranges;

static inline bool hc_range_has(struct hc_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static inline uint64_t hc_range_size(struct hc_range range)
{
	return range.end > range.start ? range.end - range.start : 0;
}

// Has size 0 where the two are disjoint.
static inline struct hc_range hc_range_common(struct hc_range a, struct hc_range b)
{
	return (struct hc_range){HC_MAX(a.start, b.start), HC_MIN(a.end, b.end)};
}

// `alignment` is a power of two.
static inline uint64_t hc_align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

static inline uint64_t hc_align_up(uint64_t value, uint64_t alignment)
{
	return hc_align_down(value + alignment - 1, alignment);
}

// In sorted, disjoint items that each begin with a struct hc_range: the index of the first that
// ends after `address`, and the one that holds it or NULL.
size_t hc_range_index(const void *items, size_t count, size_t item_size, uint64_t address);
void *hc_range_find(const void *items, size_t count, size_t item_size, uint64_t address);
#define HC_RANGE_INDEX(vec, address) \
	hc_range_index((vec)->items, (vec)->count, sizeof(*(vec)->items), address)
#define HC_RANGE_FIND(vec, address)                                          \
	((__typeof__((vec)->items))hc_range_find((vec)->items, (vec)->count, \
						 sizeof(*(vec)->items), address))

// Sorts, drops empty ranges and joins those that touch or overlap.
void hc_ranges_normalize(hc_ranges *ranges);
// Appends to `out` the parts of `range` that lie outside the normalized `holes`.
void hc_ranges_subtract(struct hc_range range, const hc_ranges *holes, hc_ranges *out);
uint64_t hc_ranges_size(const hc_ranges *ranges);
