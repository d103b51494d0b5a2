// The pointer to a thread's cache lies somewhere in its TLS. Each word there that names a used
// chunk of the right size is a candidate, and counts and heads must then agree. One that mostly
// agrees is taken too, as a damaged cache, if nothing better is on offer. Where a thread's TLS is
// unknown, every chunk of that size is tested instead, and strictly.
#include "glibc/tcache.h"

#include "glibc/threads.h"

enum {
	SMALL_BINS = 64,
	MOST_DAMAGED_BINS = 2,
	TLS_SURPLUS = 4096,
	UNKNOWN_TLS = 64 << 10
};

static const struct hc_tcache_layout layouts[] = {
	{.bins = 64, .count_size = 2},			    // 2.30 to 2.41
	{.bins = 76, .count_size = 2, .counts_room = true}, // from 2.42
	{.bins = 64, .count_size = 1},			    // 2.26 to 2.29
};

struct cache_fit {
	unsigned good, bad; // bins that hold something, and bins that contradict themselves
};

static unsigned raw_count(const struct hc_glibc *glibc, const struct hc_tcache *cache, unsigned bin)
{
	unsigned size = cache->layout->count_size;

	return hc_mem_peek32(glibc->mem, cache->address + bin * size) & ((1U << 8 * size) - 1);
}

long hc_tcache_count(const struct hc_glibc *glibc, const struct hc_tcache *cache, unsigned bin)
{
	long raw = raw_count(glibc, cache, bin);

	return cache->layout->counts_room ? cache->limit - raw : raw;
}

uint64_t hc_tcache_chunk_size(const struct hc_glibc *glibc, unsigned bin)
{
	return bin < SMALL_BINS ? glibc->smallest + bin * glibc->alignment : 0;
}

// The room in an empty bin, by majority.
static unsigned find_limit(const struct hc_glibc *glibc, const struct hc_tcache *cache)
{
	unsigned leader = 0, lead = 0;

	for (unsigned bin = 0; bin < cache->layout->bins; bin++) {
		if (hc_mem_peek(glibc->mem, hc_tcache_head_at(glibc, cache, bin)))
			continue;
		leader = lead ? leader : raw_count(glibc, cache, bin);
		lead += leader == raw_count(glibc, cache, bin) ? 1 : -1;
	}
	return leader;
}

static struct cache_fit measure(const struct hc_glibc *glibc, const struct hc_tcache *cache)
{
	struct cache_fit fit = {0};

	for (unsigned bin = 0; bin < cache->layout->bins && fit.bad <= fit.good + MOST_DAMAGED_BINS;
	     bin++) {
		uint64_t head = hc_mem_peek(glibc->mem, hc_tcache_head_at(glibc, cache, bin));
		uint64_t size = hc_tcache_chunk_size(glibc, bin);
		long count = hc_tcache_count(glibc, cache, bin);
		if (!head)
			fit.bad += count != 0;
		else if (count > 0 && hc_heap_find_start(glibc->heap, head) != HC_NO_ID &&
			 (!size ||
			  hc_chunk_size(hc_mem_peek(glibc->mem, head - glibc->word)) == size))
			fit.good++;
		else
			fit.bad++;
	}
	return fit;
}

// A chunk may be larger than asked for, where the rest was too small to split off.
static bool try_allocation(const struct hc_glibc *glibc, const struct hc_allocation *allocation,
			   struct hc_tcache *cache, struct cache_fit *fit)
{
	for (const struct hc_tcache_layout *layout = layouts; layout < layouts + HC_LENGTH(layouts);
	     layout++) {
		uint64_t size = layout->bins * (layout->count_size + glibc->word);
		// With a tiny mmap threshold, the cache gets a page of its own.
		bool is_mapped = !allocation->region->cells && allocation->size < HC_PAGE;
		if (allocation->size < size ||
		    (allocation->size >= size + glibc->alignment + glibc->smallest && !is_mapped))
			continue;
		*cache = (struct hc_tcache){.address = allocation->address, .layout = layout};
		if (layout->counts_room && !(cache->limit = find_limit(glibc, cache)))
			continue;
		*fit = measure(glibc, cache);
		if (fit->bad <= fit->good + MOST_DAMAGED_BINS && (!is_mapped || !fit->bad))
			return true;
	}
	return false;
}

// How well a candidate shows that its offset in TLS is where a libc keeps the pointer.
enum evidence {
	CONSISTENT,
	MOSTLY_CONSISTENT,
	NEAR_ARENA_POINTER, // an empty cache is all zeros, as is a fresh block of the program's
	NO_EVIDENCE
};

struct cache_candidate {
	struct hc_tcache cache;
	uint64_t offset;
	enum evidence evidence;
};

struct cache_search {
	const struct hc_glibc *glibc;
	hc_tcaches *found;
	struct hc_map taken;
	HC_VEC(struct cache_candidate) candidates;
	size_t libc_count;
	uint64_t reach; // how far libc's TLS may lie outside what the modules' headers account for
};

static void take(struct cache_search *search, struct hc_tcache cache)
{
	if (!(*hc_map_at(&search->taken, cache.address))++)
		HC_PUSH(search->found, cache);
}

static bool try_pointer(const struct hc_glibc *glibc, uint64_t pointer, struct hc_tcache *cache,
			struct cache_fit *fit)
{
	hc_id id = hc_heap_find_start(glibc->heap, pointer);

	if (!hc_heap_is_used(glibc->heap, id))
		return false;
	struct hc_allocation allocation = hc_heap_get(glibc->heap, id);
	return try_allocation(glibc, &allocation, cache, fit);
}

// libc keeps the pointer near the one to the thread's arena.
static bool lies_near_arena_pointer(const struct hc_glibc *glibc, uint64_t slot, uint64_t cache)
{
	enum {
		NEAR = 64
	};
	struct hc_words words = {.mem = glibc->mem, .rest = {slot - NEAR, slot + NEAR}};
	const struct hc_region *region = hc_heap_region(glibc->heap, cache);

	while (region->cells && hc_words_next(&words))
		if (words.value == glibc->arenas.items[region->arena].address)
			return true;
	return false;
}

static void search_storage(struct cache_search *search, const struct hc_thread_storage *storage)
{
	const struct hc_glibc *glibc = search->glibc;
	struct hc_words words = {
		.mem = glibc->mem,
		.rest = {storage->range.start - search->reach, storage->thread_pointer}};
	struct hc_tcache cache;
	struct cache_fit fit;

	if (glibc->core->arch->control_block.below_pointer)
		words.rest = (struct hc_range){storage->thread_pointer - HC_PAGE / 8,
					       storage->range.end + search->reach};
	while (hc_words_next(&words)) {
		if (!try_pointer(glibc, words.value, &cache, &fit) ||
		    (glibc->layout->is_old && cache.layout->count_size > 1 && fit.good <= fit.bad))
			continue;
		enum evidence evidence = NO_EVIDENCE;
		if ((fit.good || cache.limit) && !fit.bad)
			evidence = CONSISTENT;
		else if (fit.good > fit.bad)
			evidence = MOSTLY_CONSISTENT;
		else if (lies_near_arena_pointer(glibc, words.address, cache.address))
			evidence = NEAR_ARENA_POINTER;
		cache.thread = storage->thread;
		HC_PUSH(&search->candidates,
			{cache, words.address - storage->control_block, evidence});
	}
}

// Each libc has the pointer at one offset for all threads. Weaker evidence counts only while some
// libc's offset is still unknown.
static void choose_candidates(struct cache_search *search)
{
	HC_AUTO_MAP offsets = {0};

	for (enum evidence level = CONSISTENT;
	     level < NO_EVIDENCE && offsets.count < search->libc_count; level++)
		HC_EACH(candidate, &search->candidates)
			if (candidate->evidence == level)
				hc_map_at(&offsets, candidate->offset);
	HC_EACH(candidate, &search->candidates)
		if (hc_map_find(&offsets, candidate->offset))
			take(search, candidate->cache);
}

// A thread that is exiting has cleared the pointer, and is still emptying its cache.
static void search_registers(struct cache_search *search, const struct hc_thread *thread)
{
	struct hc_tcache cache;
	struct cache_fit fit;

	for (unsigned i = 0; i < search->glibc->core->arch->register_count; i++) {
		if (try_pointer(search->glibc, thread->registers[i], &cache, &fit) && fit.good &&
		    fit.bad <= 1) {
			cache.thread = thread;
			take(search, cache);
		}
	}
}

static void search_heap(struct cache_search *search)
{
	const struct hc_heap *heap = search->glibc->heap;
	struct hc_tcache cache;
	struct cache_fit fit;

	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0, heap->count)
		if (try_allocation(search->glibc, &allocation, &cache, &fit) && fit.good &&
		    !fit.bad)
			take(search, cache);
}

void hc_tcaches_find(const struct hc_glibc *glibc, hc_tcaches *out)
{
	struct cache_search search = {.glibc = glibc, .found = out};
	bool knows_all = glibc->process->knows_all_storage;

	HC_EACH(arena, &glibc->arenas)
		search.libc_count += arena->is_main;
	search.reach = search.libc_count > 1 ? TLS_SURPLUS : 0;
	if (!hc_core_module(glibc->core, glibc->arenas.items[0].address))
		search.reach = UNKNOWN_TLS;
	search.libc_count = HC_MAX(search.libc_count, 1);
	HC_EACH(module, &glibc->core->modules)
		search.reach = module->has_headers ? search.reach : UNKNOWN_TLS;
	HC_EACH(storage, &glibc->process->storage)
		search_storage(&search, storage);
	choose_candidates(&search);
	HC_EACH(thread, &glibc->core->threads)
		if (hc_thread_is_busy(glibc, thread))
			search_registers(&search, thread);
	HC_EACH(stack, &glibc->process->stacks)
		knows_all &= stack->kind != HC_STACK_VANISHED;
	if (!knows_all)
		search_heap(&search);
	hc_map_deinit(&search.taken);
	free(search.candidates.items);
}
