// Frees what the fast bins and the threads' caches hold, and checks their counts and keys.
#include "glibc/lists.h"
#include "glibc/tcache.h"

#include <heapcore/util/work.h>

struct reading {
	struct hc_glibc *glibc;
	hc_tcaches caches;
	hc_lists lists; // the fast bins of each arena in turn, then the bins of each cache
	uint64_t key;	// the process's random one; 0 where it has none
	bool key_is_address;
};

static void list_fast_bins(struct reading *reading)
{
	struct hc_glibc *glibc = reading->glibc;
	uint64_t word = glibc->word;

	HC_EACH(arena, &glibc->arenas) {
		uint64_t first = hc_arena_top_field(glibc, arena) - glibc->layout->fast_bins * word;
		for (unsigned bin = 0; bin < glibc->layout->fast_bins; bin++)
			HC_PUSH(&reading->lists,
				hc_list_begin(glibc, arena->address ? first + bin * word : 0, false,
					      (bin + 2) * 2 * word, &arena->faults));
	}
}

static void list_cache_bins(struct reading *reading, struct hc_tcache *cache)
{
	struct hc_glibc *glibc = reading->glibc;

	cache->first_list = reading->lists.count;
	for (unsigned bin = 0; bin < cache->layout->bins; bin++) {
		struct hc_list list =
			hc_list_begin(glibc, hc_tcache_head_at(glibc, cache, bin), true,
				      hc_tcache_chunk_size(glibc, bin), &cache->faults);
		if (list.next || hc_tcache_count(glibc, cache, bin))
			HC_PUSH(&reading->lists, list);
	}
	cache->list_count = reading->lists.count - cache->first_list;
}

static void walk_fast_bins(void *context, size_t index, unsigned worker)
{
	struct reading *reading = context;
	size_t count = reading->glibc->layout->fast_bins;

	(void)worker;
	hc_lists_walk(reading->glibc, reading->lists.items + index * count, count);
}

static uint64_t key_of(const struct hc_glibc *glibc, uint64_t user)
{
	return hc_mem_peek(glibc->mem, user + glibc->word);
}

static bool is_in_libc_data(const struct hc_glibc *glibc, uint64_t value)
{
	HC_EACH(arena, &glibc->arenas) {
		struct hc_words words = {.mem = glibc->mem, .rest = arena->data};
		while (hc_words_next(&words))
			if (words.value == value)
				return true;
	}
	return false;
}

// A cached chunk's second word is the cache's address, or from 2.34 a random key that libc keeps.
static void find_key(struct reading *reading)
{
	enum {
		MOST_TRIES = 8
	};
	const struct hc_glibc *glibc = reading->glibc;
	unsigned tries = 0;

	HC_EACH(cache, &reading->caches) {
		for (size_t i = 0; i < cache->list_count && cache->layout->count_size > 1; i++) {
			uint64_t key = key_of(
				glibc,
				hc_mem_peek(glibc->mem,
					    reading->lists.items[cache->first_list + i].head_at));
			reading->key_is_address |= key == cache->address;
			if (!reading->key && !reading->key_is_address && key > UINT16_MAX &&
			    !hc_mem_segment(glibc->mem, key) && tries++ < MOST_TRIES &&
			    is_in_libc_data(glibc, key))
				reading->key = key;
		}
	}
}

static uint64_t key_for(const struct reading *reading, const struct hc_tcache *cache)
{
	return reading->key_is_address ? cache->address : reading->key;
}

static void check_keys(const struct reading *reading, struct hc_tcache *cache,
		       const struct hc_list *list)
{
	const struct hc_glibc *glibc = reading->glibc;
	uint64_t user = hc_mem_peek(glibc->mem, list->head_at), expected = key_for(reading, cache);

	for (uint64_t i = 0; i < list->length && expected; i++) {
		uint64_t key = key_of(glibc, user);
		// A second copy of libc has a key of its own.
		if (key != expected && !i && key > UINT16_MAX && glibc->arenas.count > 1 &&
		    glibc->arenas.items[1].is_main && is_in_libc_data(glibc, key))
			expected = key;
		if (key != expected)
			hc_fault_add(&cache->faults, HC_DAMAGE_WRITE_AFTER_FREE,
				     (struct hc_range){user + glibc->word, user + 2 * glibc->word},
				     user,
				     "the free chunk at 0x%" PRIx64
				     " was written to: its second word, the key of a "
				     "thread's cache, reads 0x%" PRIx64,
				     user, key);
		user = hc_list_decode(glibc, user, hc_mem_peek(glibc->mem, user));
	}
}

static void check_count(const struct reading *reading, struct hc_tcache *cache,
			const struct hc_list *list, bool is_busy)
{
	const struct hc_glibc *glibc = reading->glibc;
	unsigned bin = (list->head_at - hc_tcache_head_at(glibc, cache, 0)) / glibc->word;
	long count = hc_tcache_count(glibc, cache, bin), surplus = count - (long)list->length;
	uint64_t count_at = cache->address + bin * cache->layout->count_size;

	// A list and its count change in two steps.
	if (list->is_broken || !surplus || (is_busy && labs(surplus) == 1))
		return;
	if (surplus > 0 && list->last && !glibc->is_safe_linked)
		hc_fault_add(&cache->faults, HC_DAMAGE_WRITE_AFTER_FREE,
			     (struct hc_range){list->last, list->last + glibc->word}, list->last,
			     "the free chunk at 0x%" PRIx64
			     " was written to: its link in a thread's cache is null",
			     list->last);
	else
		hc_fault_add(&cache->faults, HC_DAMAGE_WILD_WRITE,
			     (struct hc_range){count_at, count_at + cache->layout->count_size}, 0,
			     "a bin of the thread's cache at 0x%" PRIx64
			     " counts %ld chunks, but holds %" PRIu64,
			     cache->address, count, list->length);
}

// What hung behind a broken link still bears the key.
static void free_by_key(const struct reading *reading, const struct hc_map *keys)
{
	struct hc_heap *heap = reading->glibc->heap;

	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0, heap->count) {
		uint64_t key = hc_allocation_word(heap, &allocation, reading->glibc->word);
		if (!key || !hc_map_find(keys, hc_hash_mix(key, allocation.size)))
			continue;
		hc_bit_clear(heap->used, allocation.id);
		hc_bit_set(heap->free, allocation.id);
		hc_bit_set(heap->thread_cached, allocation.id);
	}
}

static void judge_cache(struct reading *reading, struct hc_tcache *cache, struct hc_map *lost_keys)
{
	struct hc_glibc *glibc = reading->glibc;
	bool is_busy =
		cache->thread ? hc_thread_is_busy(glibc, cache->thread) : glibc->busy_threads > 0;

	for (size_t i = 0; i < cache->list_count; i++) {
		const struct hc_list *list = &reading->lists.items[cache->first_list + i];
		if (!is_busy)
			check_keys(reading, cache, list);
		check_count(reading, cache, list, is_busy);
		if (list->is_broken && key_for(reading, cache))
			hc_map_at(lost_keys, hc_hash_mix(key_for(reading, cache),
							 list->chunk_size - glibc->word));
	}
	if (is_busy && cache->faults.count) {
		glibc->heap->in_flux = true;
		hc_caveats_gap(glibc->caveats,
			       "a thread's cache is in flux: the core caught its thread in the "
			       "middle of an update; take another core");
	}
	hc_faults_settle(glibc, &cache->faults, is_busy || glibc->lacks_memory);
	HC_PUSH(&glibc->heap->pins, {hc_heap_find_start(glibc->heap, cache->address), "tcache"});
}

void hc_glibc_read_caches(struct hc_glibc *glibc)
{
	struct reading reading = {.glibc = glibc};
	HC_AUTO_MAP lost_keys = {0};

	list_fast_bins(&reading);
	hc_tcaches_find(glibc, &reading.caches);
	HC_EACH(cache, &reading.caches)
		list_cache_bins(&reading, cache);
	hc_lists_detect_encoding(glibc, &reading.lists);
	if (glibc->layout->fast_bins)
		hc_parallel(glibc->arenas.count, walk_fast_bins, &reading);
	HC_EACH(cache, &reading.caches)
		if (cache->list_count)
			hc_lists_walk(glibc, reading.lists.items + cache->first_list,
				      cache->list_count);
	find_key(&reading);
	HC_EACH(cache, &reading.caches)
		judge_cache(&reading, cache, &lost_keys);
	if (lost_keys.count)
		free_by_key(&reading, &lost_keys);
	free(reading.caches.items);
	free(reading.lists.items);
}
