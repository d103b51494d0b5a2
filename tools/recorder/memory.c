// SPDX-License-Identifier: MIT
// The recorder's memory comes from mappings that the header lists, never from malloc.
#include "system.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
	CACHE_LINE = 64,
	CHUNK_UNIT = 2 << 20,
	// From here on, the unused part of one huge page hardly counts.
	HUGE_PAGES_FROM = 8 << 20,
	// Each chunk is at least this part of all before it, so the list never fills.
	CHUNK_GROWTH = 8,
	// Spare tables of one size that stay resident.
	WARM_BYTES = 256 << 10,
};

static uintptr_t unused_start, unused_end;
static size_t mapped;
static uint64_t shares_taken[2]; // bytes, for native stacks and for scripts

// Each is linked through its first entry.
static struct {
	struct hcr_bucket *first;
	size_t count;
} spares[HCR_TABLE_CLASSES];

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static bool add_chunk(size_t wanted)
{
	struct hcr_preamble *list = &hcr_header.preamble;
	size_t size = round_up(wanted + CACHE_LINE + mapped / CHUNK_GROWTH, CHUNK_UNIT);

	if (list->chunk_count == HCR_MOST_CHUNKS)
		return false;
	uint64_t *chunk = hcr_system_map(size);
	if (!chunk)
		return false;
	if (mapped >= HUGE_PAGES_FROM)
		hcr_system_advise((uintptr_t)chunk, size, MADV_HUGEPAGE);
	chunk[0] = HCR_CHUNK_MARK ^ (uintptr_t)chunk;
	chunk[1] = size;
	list->chunks[list->chunk_count] = (struct hcr_chunk){(uintptr_t)chunk, size};
	HCR_PUBLISH(list->chunk_count, list->chunk_count + 1);
	mapped += size;
	HCR_PUBLISH(unused_end, 0); // a child that is forked here starts another chunk
	HCR_PUBLISH(unused_start, (uintptr_t)chunk + CACHE_LINE);
	HCR_PUBLISH(unused_end, (uintptr_t)chunk + size);
	return true;
}

void *hcr_memory_take(size_t size)
{
	void *taken = NULL;

	size = round_up(size, CACHE_LINE);
	hcr_lock(HCR_LOCK_MEMORY);
	if (unused_start + size <= unused_end || add_chunk(size)) {
		taken = HCR_AT(void, unused_start);
		unused_start += size;
	}
	hcr_unlock(HCR_LOCK_MEMORY);
	return taken;
}

void hcr_memory_reserve(size_t size)
{
	hcr_lock(HCR_LOCK_MEMORY);
	if (unused_start + size / 2 > unused_end)
		add_chunk(size);
	hcr_unlock(HCR_LOCK_MEMORY);
}

static uint64_t share_size(enum hcr_share share)
{
	return hcr_header.stack_memory / HCR_SHARE_ALL * (share % HCR_SHARE_OF_SCRIPTS);
}

bool hcr_memory_has_share(size_t size, enum hcr_share share)
{
	return HCR_LOAD(shares_taken[share / HCR_SHARE_OF_SCRIPTS]) + round_up(size, CACHE_LINE) <=
	       share_size(share);
}

void *hcr_memory_take_share(size_t size, enum hcr_share share)
{
	uint64_t rounded = round_up(size, CACHE_LINE);
	void *taken =
		HCR_ADD(shares_taken[share / HCR_SHARE_OF_SCRIPTS], rounded) <= share_size(share)
			? hcr_memory_take(size)
			: NULL;

	if (!taken)
		HCR_ADD(shares_taken[share / HCR_SHARE_OF_SCRIPTS], -rounded);
	return taken;
}

static size_t table_size(unsigned size_class)
{
	return hcr_class_buckets(size_class) * sizeof(struct hcr_bucket);
}

struct hcr_bucket *hcr_table_take(unsigned size_class)
{
	hcr_lock(HCR_LOCK_MEMORY);
	struct hcr_bucket *table = spares[size_class].first;
	if (table) {
		spares[size_class].first = HCR_AT(struct hcr_bucket, table->entries[0]);
		spares[size_class].count--;
	}
	hcr_unlock(HCR_LOCK_MEMORY);

	if (!table)
		return hcr_memory_take(table_size(size_class));
	return memset(table, 0, table_size(size_class));
}

static void release_pages(uintptr_t start, uintptr_t end)
{
	size_t page = getauxval(AT_PAGESZ);

	start = round_up(start, page);
	end = end / page * page;
	if (start < end)
		hcr_system_advise(start, end - start, MADV_DONTNEED);
}

void hcr_table_give(struct hcr_bucket *table, unsigned size_class)
{
	if (HCR_LOAD(spares[size_class].count) * table_size(size_class) > WARM_BYTES)
		release_pages((uintptr_t)(table + 1), (uintptr_t)table + table_size(size_class));
	hcr_lock(HCR_LOCK_MEMORY);
	table->entries[0] = (uintptr_t)spares[size_class].first;
	HCR_PUBLISH(spares[size_class].first, table);
	spares[size_class].count++;
	hcr_unlock(HCR_LOCK_MEMORY);
}
