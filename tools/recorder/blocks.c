// SPDX-License-Identifier: MIT
// A small write-back cache in front of the tables. Most blocks die young and never reach a table.
// For an old one, the bucket is fetched when it is freed and changed some frees later, so the
// program does not wait for memory.
#include "frees.h"

enum {
	SLOTS_PER_LOCK = HCR_RECENT_SLOTS / HCR_REGION_LOCKS,
	IS_IN_TABLE = 0, // in `writers_own`: the table may have an entry for the address
};

static struct hcr_recent *recent;

bool hcr_blocks_start(uint64_t sample_interval)
{
	hcr_filter_start(sample_interval);
	recent = hcr_memory_take(HCR_RECENT_SLOTS * sizeof(*recent));
	hcr_header.recent = (uintptr_t)recent;
	return recent && hcr_tables_start();
}

static inline void count_in_filter(const void *block, int change)
{
	if (hcr_filters[0].counts)
		hcr_filter_count(block, change);
}

static unsigned stripe_of(const void *block)
{
	return (hcr_region((uintptr_t)block) * HCR_GOLDEN >> 32) * HCR_REGION_LOCKS >> 32;
}

static struct hcr_recent *lock_slot(const void *block)
{
	size_t way = ((uintptr_t)block * HCR_GOLDEN >> 32) * SLOTS_PER_LOCK >> 32;

	hcr_lock(HCR_LOCK_REGIONS + stripe_of(block));
	return &recent[stripe_of(block) * SLOTS_PER_LOCK + way];
}

static void unlock_slot(const void *block)
{
	hcr_unlock(HCR_LOCK_REGIONS + stripe_of(block));
}

static bool holds(const struct hcr_recent *slot, const void *block)
{
	return slot->inverted_address == ~(uint64_t)(uintptr_t)block;
}

static void write_back(struct hcr_recent *slot)
{
	uintptr_t address = ~slot->inverted_address;
	bool had_entry = false;

	if (!slot->inverted_address)
		return;
	if (slot->entry) {
		// For a child that is forked here.
		HCR_PUBLISH(slot->writers_own[IS_IN_TABLE], true);
		if (!hcr_tables_insert(address, (struct hcr_note){slot->entry, slot->stamp},
				       &had_entry))
			HCR_ADD(hcr_header.missed, 1);
	} else if (slot->writers_own[IS_IN_TABLE] || HCR_LOAD(hcr_header.missed)) {
		// Once a call was missed, any address may have an entry left over.
		struct hcr_note note;
		had_entry = hcr_tables_erase(address, &note);
		if (had_entry)
			hcr_frees_complete(address, note.entry);
	}
	if (had_entry)
		count_in_filter(HCR_AT(void, address), -1);
	HCR_PUBLISH(slot->inverted_address, 0);
}

// Makes the slot say that the block is free.
static inline void claim(struct hcr_recent *slot, const void *block, bool is_in_table)
{
	if (holds(slot, block)) {
		if (slot->entry) {
			HCR_PUBLISH(slot->entry, 0);
			count_in_filter(block, -1);
		}
		return;
	}
	hcr_tables_prefetch((uintptr_t)block);
	write_back(slot);
	HCR_PUBLISH(slot->entry, 0);
	slot->writers_own[IS_IN_TABLE] = is_in_table;
	HCR_PUBLISH(slot->inverted_address, ~(uint64_t)(uintptr_t)block);
}

void hcr_blocks_add(const void *block, struct hcr_note note)
{
	struct hcr_recent *slot = lock_slot(block);

	claim(slot, block, false);
	count_in_filter(block, 1);
	slot->stamp = note.stamp;
	HCR_PUBLISH(slot->entry, note.entry);
	unlock_slot(block);
	hcr_frees_note_reuse(block);
}

uint64_t hcr_blocks_remove(const void *block)
{
	struct hcr_recent *slot = lock_slot(block);
	uint64_t entry = holds(slot, block) ? slot->entry : 0;

	claim(slot, block, true);
	unlock_slot(block);
	return entry;
}

struct hcr_note hcr_blocks_take(const void *block)
{
	struct hcr_recent *slot = lock_slot(block);
	struct hcr_note note = {0};

	if (holds(slot, block)) {
		note = (struct hcr_note){slot->entry, slot->stamp};
		claim(slot, block, true);
	} else if (hcr_tables_erase((uintptr_t)block, &note)) {
		count_in_filter(block, -1);
	}
	unlock_slot(block);
	return note;
}
