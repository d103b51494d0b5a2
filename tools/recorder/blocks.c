// SPDX-License-Identifier: MIT
// One small hash table for each region of the address space. A program allocates in few regions
// at a time, so their tables stay in the cache, and growing one never stalls the process.
#include "recorder.h"

enum {
	LEVEL_SLOTS = 1 << HCR_LEVEL_BITS,
	LEAST_BITS = 2,
	// A table doubles beyond 13/16, so a block costs from 15 to 30 bytes.
	FULL_SIXTEENTHS = 13,
	// Larger ones halve below 1/8.
	KEPT_BITS = 4,
	FILTER_SLOTS = 1 << 20,
};

static uint64_t *directory;
static uint8_t always = 1;
struct hcr_filter hcr_filter = {&always, 0};

bool hcr_blocks_start(bool is_sampling)
{
	directory = hcr_memory_take(LEVEL_SLOTS * sizeof(*directory));
	hcr_header.directory = (uintptr_t)directory;
	uint8_t *counts = is_sampling ? hcr_memory_take(FILTER_SLOTS) : NULL;
	if (counts)
		hcr_filter = (struct hcr_filter){counts, FILTER_SLOTS - 1};
	return directory;
}

// A count that reaches its limit stays there.
static void count_in_filter(const void *block, int change)
{
	if (!hcr_filter.mask)
		return;
	uint8_t *count = hcr_filter_count(block), seen = HCR_LOAD(*count);
	while (seen != UINT8_MAX &&
	       !__atomic_compare_exchange_n(count, &seen, seen + change, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED))
		;
}

static uint32_t *stamps(struct hcr_table *table)
{
	return (uint32_t *)(table->entries + ((size_t)1 << table->bits));
}

static size_t home(const struct hcr_table *table, uint64_t key)
{
	uint64_t mixed = key * HCR_GOLDEN;

	return (mixed ^ mixed >> 32) * HCR_GOLDEN >> (64 - table->bits);
}

// The slot of the key, or else the empty one where it belongs.
static size_t probe(const struct hcr_table *table, uint64_t key)
{
	size_t mask = ((size_t)1 << table->bits) - 1, slot = home(table, key);

	while (table->entries[slot] && hcr_entry_key(table->entries[slot]) != key)
		slot = (slot + 1) & mask;
	return slot;
}

static void put(struct hcr_table *table, size_t slot, struct hcr_note note)
{
	stamps(table)[slot] = note.stamp;
	HCR_PUBLISH(table->entries[slot], note.entry);
}

static struct hcr_note get(struct hcr_table *table, size_t slot)
{
	return (struct hcr_note){table->entries[slot], stamps(table)[slot]};
}

// NULL where there is no memory for it; the old one stays then.
__attribute__((noinline)) static struct hcr_table *resize(uint64_t *link, unsigned bits)
{
	struct hcr_table *old = HCR_AT(struct hcr_table, *link), *table = hcr_table_take(bits);

	if (!table)
		return NULL;
	for (size_t i = 0; old && i < (size_t)1 << old->bits; i++) {
		if (!old->entries[i])
			continue;
		put(table, probe(table, hcr_entry_key(old->entries[i])), get(old, i));
		table->count++;
	}
	HCR_PUBLISH(*link, (uintptr_t)table);
	if (old)
		hcr_table_give(old);
	hcr_scrub(NULL);
	return table;
}

// Without the tag that some processors allow in the top byte.
static uint64_t region_of(const void *block)
{
	return (uint64_t)(uintptr_t)block >> HCR_REGION_BITS & ((1U << 2 * HCR_LEVEL_BITS) - 1);
}

static unsigned lock_of(uint64_t region)
{
	// Arenas lie 256 regions apart, and fill up in step.
	return HCR_LOCK_REGIONS + (region * HCR_GOLDEN >> 32) % HCR_REGION_LOCKS;
}

HCR_RARE static uint64_t add_leaf(uint64_t *link)
{
	hcr_lock(HCR_LOCK_STACKS);
	if (!*link)
		HCR_PUBLISH(*link, (uintptr_t)hcr_memory_take(LEVEL_SLOTS * sizeof(*link)));
	hcr_unlock(HCR_LOCK_STACKS);
	return *link;
}

static bool add_to_region(uint64_t *link, const void *block, struct hcr_note note)
{
	struct hcr_table *table = HCR_AT(struct hcr_table, *link);

	if (!table || table->count >= (size_t)FULL_SIXTEENTHS << table->bits >> 4)
		table = resize(link, table ? table->bits + 1 : LEAST_BITS);
	if (!table)
		return false;
	size_t slot = probe(table, hcr_entry_key(note.entry));
	if (!table->entries[slot]) {
		table->count++; // first, so that a child never finds the table fuller than it says
		count_in_filter(block, 1);
	}
	put(table, slot, note);
	return true;
}

bool hcr_blocks_add(const void *block, struct hcr_note note)
{
	uint64_t region = region_of(block), leaf = HCR_LOAD(directory[region / LEVEL_SLOTS]);

	if (!leaf && !(leaf = add_leaf(&directory[region / LEVEL_SLOTS])))
		return false;
	hcr_lock(lock_of(region));
	bool added = add_to_region(HCR_AT(uint64_t, leaf) + region % LEVEL_SLOTS, block, note);
	hcr_unlock(lock_of(region));
	return added;
}

// Moves later entries back into the hole, so that no probe ends early. Each is in its new slot
// before it leaves the old one.
static void close_hole(struct hcr_table *table, size_t hole)
{
	size_t mask = ((size_t)1 << table->bits) - 1;

	for (size_t slot = (hole + 1) & mask; table->entries[slot]; slot = (slot + 1) & mask) {
		size_t strayed = (slot - home(table, hcr_entry_key(table->entries[slot]))) & mask;
		if (strayed >= ((slot - hole) & mask)) {
			put(table, hole, get(table, slot));
			hole = slot;
		}
	}
	HCR_PUBLISH(table->entries[hole], 0);
	HCR_PUBLISH(table->count, table->count - 1);
}

static struct hcr_note remove_from_region(uint64_t *link, const void *block)
{
	struct hcr_table *table = HCR_AT(struct hcr_table, *link);

	if (!table)
		return (struct hcr_note){0};
	size_t slot = probe(table, hcr_key(~(uintptr_t)block));
	struct hcr_note note = get(table, slot);
	if (!note.entry)
		return note;
	close_hole(table, slot);
	count_in_filter(block, -1);
	if (table->bits > KEPT_BITS && table->count < (size_t)1 << table->bits >> 3)
		resize(link, table->bits - 1);
	return note;
}

struct hcr_note hcr_blocks_remove(const void *block)
{
	uint64_t region = region_of(block), leaf = HCR_LOAD(directory[region / LEVEL_SLOTS]);

	if (!leaf)
		return (struct hcr_note){0};
	hcr_lock(lock_of(region));
	struct hcr_note note =
		remove_from_region(HCR_AT(uint64_t, leaf) + region % LEVEL_SLOTS, block);
	hcr_unlock(lock_of(region));
	return note;
}
