// SPDX-License-Identifier: MIT
// The tables grow with the number of samples to expect, since a crowded one passes too many blocks.
#include "recorder.h"

enum {
	FEWEST_SLOTS = 1 << 16,
	MOST_SLOTS = 1 << 20,
	SECOND_TABLE_TIMES = 4,
};
// A heap of this size would set about every bit of the first table.
#define CROWDING_BYTES (16ULL << 30)

static uint32_t always = 1;
struct hcr_filter hcr_filters[2] = {{.bits = &always}};

static struct hcr_filter create(uint64_t wanted_slots)
{
	size_t slots = FEWEST_SLOTS;

	while (slots < wanted_slots && slots < MOST_SLOTS)
		slots *= 2;
	uint8_t *memory = hcr_memory_take(slots / 8 + slots);
	return (struct hcr_filter){(uint32_t *)memory, slots - 1,
				   memory ? memory + slots / 8 : NULL};
}

void hcr_filter_start(uint64_t sample_interval)
{
	if (!sample_interval)
		return;
	struct hcr_filter first = create(CROWDING_BYTES / sample_interval);
	struct hcr_filter second = create((first.mask + 1) * SECOND_TABLE_TIMES);

	if (first.bits && second.bits) {
		hcr_filters[0] = first;
		hcr_filters[1] = second;
	}
}

// A count that reaches its limit stays there.
void hcr_filter_count(const void *block, int change)
{
	hcr_lock(HCR_LOCK_FILTER);
	for (unsigned table = 0; table < 2; table++) {
		size_t slot = hcr_filter_slot(table, block);
		uint8_t *count = &hcr_filters[table].counts[slot];
		uint32_t *word = &hcr_filters[table].bits[slot / 32], bit = 1U << slot % 32;
		if (*count != UINT8_MAX)
			*count += change;
		HCR_PUBLISH(*word, *count ? *word | bit : *word & ~bit);
	}
	hcr_unlock(HCR_LOCK_FILTER);
}
