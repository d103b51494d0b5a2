// Frees what the fast bins and the threads' caches hold, and checks their counts and keys.
#include "glibc/lists.h"
#include "glibc/tcache.h"
#include "glibc/threads.h"

#include <heapcore/util/work.h>

struct reading {
	struct hc_glibc *glibc;
	hc_tcaches caches;
	hc_lists lists; // the fast bins of each arena in turn, then the bins of each cache
	uint64_t key;	// the process's random one; 0 where it has none
	bool key_is_address;
	// For the lists that are broken, by key_and_size(): how many chunks that look used bear it.
	struct hc_map strays;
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

// `taken` comes as a copy of the used ones from before a walk, and leaves as the walk's members.
static void free_members(struct hc_heap *heap, uint64_t *taken)
{
	hc_bitmap_subtract(taken, heap->used, heap->count);
	hc_bitmap_unite(heap->free, taken, heap->count);
}

static void walk_lists(struct reading *reading)
{
	struct hc_glibc *glibc = reading->glibc;
	struct hc_heap *heap = glibc->heap;
	bool has_fast_chunks = false;

	HC_EACH(list, &reading->lists)
		has_fast_chunks |= !list->is_cache && list->next;
	if (has_fast_chunks) {
		hc_bitmap_unite(glibc->in_fast_bins, heap->used, heap->count);
		hc_parallel(glibc->arenas.count, walk_fast_bins, reading);
		free_members(heap, glibc->in_fast_bins);
	}
	hc_bitmap_unite(heap->thread_cached, heap->used, heap->count);
	HC_EACH(cache, &reading->caches)
		if (cache->list_count)
			hc_lists_walk(glibc, reading->lists.items + cache->first_list,
				      cache->list_count);
	free_members(heap, heap->thread_cached);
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

static uint64_t key_and_size(const struct reading *reading, const struct hc_tcache *cache,
			     const struct hc_list *list)
{
	return hc_hash_mix(key_for(reading, cache), list->chunk_size - reading->glibc->word);
}

static unsigned bin_of(const struct hc_glibc *glibc, const struct hc_tcache *cache,
		       const struct hc_list *list)
{
	return (list->head_at - hc_tcache_head_at(glibc, cache, 0)) / glibc->word;
}

// How many more chunks the bin counts than the walk found.
static long surplus_of(const struct hc_glibc *glibc, const struct hc_tcache *cache,
		       const struct hc_list *list)
{
	return hc_tcache_count(glibc, cache, bin_of(glibc, cache, list)) - (long)list->length;
}

static bool is_cache_busy(const struct hc_glibc *glibc, const struct hc_tcache *cache)
{
	struct hc_range state = {cache->address,
				 hc_tcache_head_at(glibc, cache, cache->layout->bins)};

	return cache->thread ? hc_thread_may_change(glibc, cache->thread, state)
			     : glibc->busy_threads > 0;
}

// A list and its count change in two steps.
static bool is_whole(const struct hc_glibc *glibc, const struct hc_tcache *cache,
		     const struct hc_list *list)
{
	return !list->next && labs(surplus_of(glibc, cache, list)) <= is_cache_busy(glibc, cache);
}

static uint64_t next_member(const struct hc_glibc *glibc, uint64_t user)
{
	return hc_list_decode(glibc, user, hc_mem_peek(glibc->mem, user));
}

// What hung behind a broken link still bears the key.
static void free_strays(struct reading *reading)
{
	struct hc_glibc *glibc = reading->glibc;
	struct hc_heap *heap = glibc->heap;

	HC_EACH(cache, &reading->caches) {
		for (size_t i = 0; i < cache->list_count && key_for(reading, cache); i++) {
			const struct hc_list *list = &reading->lists.items[cache->first_list + i];
			if (!is_whole(glibc, cache, list))
				hc_map_at(&reading->strays, key_and_size(reading, cache, list));
		}
	}
	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0,
			   reading->strays.count ? heap->count : 0) {
		uint64_t sign = hc_hash_mix(hc_allocation_word(heap, &allocation, glibc->word),
					    allocation.size);
		if (!hc_map_find(&reading->strays, sign))
			continue;
		++*hc_map_at(&reading->strays, sign);
		hc_bit_clear(heap->used, allocation.id);
		hc_bit_set(heap->free, allocation.id);
		hc_bit_set(heap->thread_cached, allocation.id);
	}
}

// Before 2.32 a pointer of the program's, stored in a cached chunk, is a valid link. It shows in
// that the chunks before the first without the key, and the strays, make up the count by
// themselves.
static bool undo_detour(const struct reading *reading, const struct hc_tcache *cache,
			const struct hc_list *list)
{
	const struct hc_glibc *glibc = reading->glibc;
	const uint64_t *strays = hc_map_find(&reading->strays, key_and_size(reading, cache, list));
	uint64_t user = hc_mem_peek(glibc->mem, list->head_at), last = 0, keyed = 0;

	for (; keyed < list->length && key_of(glibc, user) == key_for(reading, cache); keyed++) {
		last = user;
		user = next_member(glibc, user);
	}
	if (glibc->is_safe_linked || !strays || !last || keyed == list->length ||
	    list->lost_members ||
	    (long)(keyed + *strays) != hc_tcache_count(glibc, cache, bin_of(glibc, cache, list)))
		return false;
	hc_list_blame_link(glibc, list, last);
	for (; keyed < list->length; keyed++, user = next_member(glibc, user)) {
		hc_id id = hc_heap_find_start(glibc->heap, user);
		if (id == HC_NO_ID) // the file has shrunk
			break;
		hc_bit_set(glibc->heap->used, id);
		hc_bit_clear(glibc->heap->free, id);
		hc_bit_clear(glibc->heap->thread_cached, id);
	}
	return true;
}

static void check_keys(const struct reading *reading, struct hc_tcache *cache,
		       const struct hc_list *list)
{
	const struct hc_glibc *glibc = reading->glibc;
	uint64_t user = hc_mem_peek(glibc->mem, list->head_at), expected = key_for(reading, cache);

	for (uint64_t i = 0;
	     i < list->length && expected && !HC_RANGE_FIND(&glibc->heap->lost, user); i++) {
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
		user = next_member(glibc, user);
	}
}

static void blame_count(const struct hc_glibc *glibc, struct hc_tcache *cache,
			const struct hc_list *list)
{
	unsigned bin = bin_of(glibc, cache, list);
	uint64_t count_at = cache->address + bin * cache->layout->count_size;

	if (surplus_of(glibc, cache, list) > 0 && list->last && !glibc->is_safe_linked)
		hc_list_blame_link(glibc, list, list->last);
	else
		hc_fault_add(&cache->faults, HC_DAMAGE_WRITE_AFTER_FREE,
			     (struct hc_range){count_at, count_at + cache->layout->count_size}, 0,
			     "a bin of the thread's cache at 0x%" PRIx64
			     " counts %ld chunks, but holds %" PRIu64
			     ": most likely one was written to or freed twice, and has since been "
			     "handed out again",
			     cache->address, hc_tcache_count(glibc, cache, bin), list->length);
}

static void note_thread(const struct hc_glibc *glibc, const struct hc_tcache *cache,
			const struct hc_list *list)
{
	uint64_t user = hc_mem_peek(glibc->mem, list->head_at);

	for (uint64_t i = 0; cache->thread && i < list->length;
	     i++, user = next_member(glibc, user))
		*hc_map_at(&glibc->heap->caching_threads, user) = cache->thread->tid;
}

static void judge_cache(const struct reading *reading, struct hc_tcache *cache)
{
	struct hc_glibc *glibc = reading->glibc;
	bool is_busy = is_cache_busy(glibc, cache);

	for (size_t i = 0; i < cache->list_count; i++) {
		const struct hc_list *list = &reading->lists.items[cache->first_list + i];
		note_thread(glibc, cache, list);
		if (undo_detour(reading, cache, list))
			continue;
		hc_list_blame(glibc, list);
		if (!list->next && !list->lost_members && !is_whole(glibc, cache, list))
			blame_count(glibc, cache, list);
		if (!is_busy)
			check_keys(reading, cache, list);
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

// A cache is often the first chunk of a heap. malloc does not overflow it, so the write came from
// the chunk after.
static void acquit_cache(struct hc_glibc *glibc, const struct hc_tcache *cache)
{
	const struct hc_region *region = hc_heap_region(glibc->heap, cache->address);

	if (!region || region->arena == HC_NO_ARENA)
		return;
	HC_EACH(fault, &glibc->arenas.items[region->arena].faults) {
		uint64_t user = fault->bytes.start + glibc->word;
		if (fault->culprit != cache->address)
			continue;
		free(fault->message);
		*fault = hc_fault_underflow(glibc, fault->bytes.start, user);
	}
}

void hc_glibc_read_caches(struct hc_glibc *glibc)
{
	struct reading reading = {.glibc = glibc};

	list_fast_bins(&reading);
	hc_tcaches_find(glibc, &reading.caches);
	HC_EACH(cache, &reading.caches)
		list_cache_bins(&reading, cache);
	hc_lists_detect_encoding(glibc, &reading.lists);
	walk_lists(&reading);
	find_key(&reading);
	glibc->has_cache_keys = reading.key || reading.key_is_address;
	free_strays(&reading);
	HC_EACH(list, &reading.lists)
		if (!list->is_cache)
			hc_list_blame(glibc, list);
	HC_EACH(cache, &reading.caches) {
		judge_cache(&reading, cache);
		acquit_cache(glibc, cache);
	}
	hc_map_deinit(&reading.strays);
	free(reading.caches.items);
	free(reading.lists.items);
}
