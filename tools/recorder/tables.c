// SPDX-License-Identifier: MIT
// One small hash table for each region of the address space. A program allocates in few regions
// at a time, so their tables stay in the cache, and growing one never stalls the process.
//
// A bucket is one cache line, and is searched without a branch. An entry that finds its bucket
// full goes on to the next, and each bucket counts those that passed it, so nothing ever moves.
#include "recorder.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
	LEVEL_SLOTS = 1 << HCR_LEVEL_BITS,
	// Blocks for each bucket. A table grows by half at most, so a block costs 16 to 24 bytes.
	FULL_LOAD = 4,
	// Classes in a fourfold change of size.
	LEAP = 4,
	BITS_PER_SLOT = 4, // in what slots_with() gives
};
#define ONE_IN_LINK (1ULL << HCR_ADDRESS_BITS)

struct table {
	struct hcr_bucket *buckets;
	uint32_t size;
};

static uint64_t *directory;
static uint32_t class_buckets[HCR_TABLE_CLASSES]; // quicker than working them out

bool hcr_tables_start(void)
{
	for (unsigned i = 0; i < HCR_TABLE_CLASSES; i++)
		class_buckets[i] = hcr_class_buckets(i);
	directory = hcr_memory_take(LEVEL_SLOTS * sizeof(*directory));
	hcr_header.directory = (uintptr_t)directory;
	return directory;
}

static struct table table_of(uint64_t link)
{
	return (struct table){HCR_AT(struct hcr_bucket, hcr_link_address(link)),
			      link ? class_buckets[hcr_link_class(link)] : 0};
}

static struct hcr_bucket *home(struct table table, uint64_t key)
{
	// Evenly spaced addresses, which are the rule, come out evenly spread.
	return table.buckets + ((key * HCR_GOLDEN >> 32) * table.size >> 32);
}

static struct hcr_bucket *after(struct table table, struct hcr_bucket *bucket)
{
	return bucket + 1 < table.buckets + table.size ? bucket + 1 : table.buckets;
}

// A bit for each slot with this key; an empty one has key 0.
static unsigned slots_with(const struct hcr_bucket *bucket, uint64_t key)
{
#ifdef __SSE2__
	// Compares every 16 bits with the key, and keeps the results for the top of each entry.
	const __m128i *pairs = (const __m128i *)bucket->entries, keys = _mm_set1_epi16((short)key);
	unsigned first_four = _mm_movemask_epi8(
		_mm_packs_epi16(_mm_cmpeq_epi16(pairs[0], keys), _mm_cmpeq_epi16(pairs[1], keys)));

	return (first_four & 0x8888) | (hcr_entry_key(bucket->entries[4]) == key)
					       << 4 * BITS_PER_SLOT;
#else
	unsigned slots = 0;

#pragma GCC unroll 8
	for (unsigned i = 0; i < HCR_BUCKET_SLOTS; i++)
		slots |= (hcr_entry_key(bucket->entries[i]) == key) << i * BITS_PER_SLOT;
	return slots;
#endif
}

static unsigned first_slot(unsigned slots)
{
	return (unsigned)__builtin_ctz(slots) / BITS_PER_SLOT;
}

static inline void insert(struct table table, struct hcr_note note)
{
	struct hcr_bucket *bucket = home(table, hcr_entry_key(note.entry));
	unsigned empty;

	for (; !(empty = slots_with(bucket, 0)); bucket = after(table, bucket))
		bucket->writers_own++;
	bucket->stamps[first_slot(empty)] = note.stamp;
	HCR_PUBLISH(bucket->entries[first_slot(empty)], note.entry);
}

static inline bool erase(struct table table, uint64_t key, struct hcr_note *erased)
{
	struct hcr_bucket *first = home(table, key), *bucket = first;
	unsigned found;

	while (!(found = slots_with(bucket, key)))
		if (!bucket->writers_own || (bucket = after(table, bucket)) == first)
			return false;
	unsigned slot = first_slot(found);
	if (erased)
		*erased = (struct hcr_note){bucket->entries[slot], bucket->stamps[slot]};
	HCR_PUBLISH(bucket->entries[slot], 0);
	for (; first != bucket; first = after(table, first))
		HCR_PUBLISH(first->writers_own, first->writers_own - 1);
	return true;
}

// False where there is no memory for it; the old one stays then.
__attribute__((noinline)) static bool resize(uint64_t *link, unsigned size_class)
{
	uint64_t old_link = *link;
	struct table old = table_of(old_link);
	struct table table = {size_class < HCR_TABLE_CLASSES ? hcr_table_take(size_class) : NULL,
			      hcr_class_buckets(size_class)};

	if (!table.buckets)
		return false;
	for (const struct hcr_bucket *bucket = old.buckets; bucket < old.buckets + old.size;
	     bucket++)
		for (unsigned i = 0; i < HCR_BUCKET_SLOTS; i++)
			if (bucket->entries[i])
				insert(table,
				       (struct hcr_note){bucket->entries[i], bucket->stamps[i]});
	HCR_PUBLISH(*link,
		    old_link / ONE_IN_LINK * ONE_IN_LINK | (uintptr_t)table.buckets | size_class);
	if (old_link)
		hcr_table_give(old.buckets, hcr_link_class(old_link));
	hcr_scrub_deeper();
	return true;
}

// NULL where the region has no leaf yet.
static uint64_t *link_of(uint64_t region)
{
	uint64_t leaf = HCR_LOAD(directory[region / LEVEL_SLOTS]);

	return leaf ? HCR_AT(uint64_t, leaf) + region % LEVEL_SLOTS : NULL;
}

HCR_RARE static uint64_t *add_leaf(uint64_t region)
{
	uint64_t *leaf = &directory[region / LEVEL_SLOTS];

	hcr_lock(HCR_LOCK_STACKS);
	if (!*leaf)
		HCR_PUBLISH(*leaf, (uintptr_t)hcr_memory_take(LEVEL_SLOTS * sizeof(*leaf)));
	hcr_unlock(HCR_LOCK_STACKS);
	hcr_scrub_deeper();
	return link_of(region);
}

// A region usually ends up as dense as the one below, and a leap there saves moving the entries.
static unsigned grown_class(const uint64_t *link, uint64_t region)
{
	if (!*link)
		return 0;
	uint64_t below = region % LEVEL_SLOTS ? HCR_LOAD(link[-1]) / ONE_IN_LINK : 0;
	unsigned old = hcr_link_class(*link), grown = old + 1;

	while (grown < old + LEAP && hcr_class_buckets(grown) * FULL_LOAD < below)
		grown++;
	return grown;
}

bool hcr_tables_insert(uintptr_t address, struct hcr_note note, bool *replaced)
{
	uint64_t region = hcr_region(address), *link = link_of(region);

	if (!link && !(link = add_leaf(region)))
		return false;
	// Even a new block's address may have an entry, if the recorder did not see the last
	// free().
	*replaced = *link && erase(table_of(*link), hcr_entry_key(note.entry), NULL);
	if (*replaced)
		HCR_PUBLISH(*link, *link - ONE_IN_LINK);
	if (*link / ONE_IN_LINK >= table_of(*link).size * FULL_LOAD &&
	    !resize(link, grown_class(link, region)))
		return false;
	// First, so that a child never finds the table fuller than it says.
	HCR_PUBLISH(*link, *link + ONE_IN_LINK);
	insert(table_of(*link), note);
	return true;
}

bool hcr_tables_erase(uintptr_t address, struct hcr_note *erased)
{
	uint64_t *link = link_of(hcr_region(address));

	if (!link || !*link)
		return false;
	struct table table = table_of(*link);
	if (!erase(table, hcr_key(~address), erased))
		return false;
	HCR_PUBLISH(*link, *link - ONE_IN_LINK);
	if (*link / ONE_IN_LINK < table.size / 2 && hcr_link_class(*link) >= LEAP)
		resize(link, hcr_link_class(*link) - LEAP);
	return true;
}

void hcr_tables_prefetch(uintptr_t address)
{
	const uint64_t *link = link_of(hcr_region(address));

	if (link)
		__builtin_prefetch(home(table_of(*link), hcr_key(~address)), true);
}
