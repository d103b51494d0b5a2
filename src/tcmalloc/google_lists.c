// Where Google's TCMalloc keeps free blocks: in spans, in transfer caches, and in a cache for each
// processor or, where it cannot use restartable sequences, for each thread.
#include "tcmalloc/google.h"

#include <heapcore/util/work.h>

enum {
	SMALLEST_WITH_BITMAP = 128,
	NO_OFFSET = 0xffff,
	// A transfer cache.
	TRANSFER_SIZE = 512,
	TRANSFER_COUNT_AT = 24,
	TRANSFER_SLOTS_AT = 32,
	TRANSFER_CLASS_AT = 48,
	MOST_SLOTS = 1 << 16,
	// A thread's cache, after its lists:  ... | the thread | ... | next | previous
	LIST_SIZE = 24,
	THREAD_AFTER = 16,
	NEXT_AFTER = 32,
	MOST_PROCESSORS = 2048
};

static uint16_t peek16(const struct hc_mem *mem, uint64_t address)
{
	uint16_t value = 0;

	hc_mem_read(mem, address, &value, sizeof(value));
	return value;
}

static bool take(struct hc_slabs *slabs, uint64_t block, uint64_t size, bool is_in_cache)
{
	return hc_slabs_take_entry(
		slabs, &(struct hc_free_entry){block, size, 0, "a list", is_in_cache, 0});
}

// Offsets are in words. A listed block holds the next one's, then as many more as fit.
static unsigned take_offsets(struct hc_slabs *slabs, const struct hc_run *run)
{
	const struct hc_mem *mem = slabs->mem;
	unsigned taken = 0, held = peek16(mem, run->record + 16);

	for (uint64_t i = 0; i < peek16(mem, run->record + 22) % 16U; i++)
		taken += take(slabs, run->first + 8ULL * peek16(mem, run->record + 40 + 2 * i),
			      run->size, false);
	for (uint64_t offset = peek16(mem, run->record + 18); offset != NO_OFFSET;
	     held = run->size / 2 - 1) {
		uint64_t block = run->first + 8 * offset;
		if (held >= run->size / 2 || !take(slabs, block, run->size, false))
			return UINT32_MAX;
		taken++;
		for (uint64_t i = 1; i <= held; i++)
			taken += take(slabs, run->first + 8ULL * peek16(mem, block + 2 * i),
				      run->size, false);
		offset = peek16(mem, block);
	}
	return taken;
}

static void take_span(struct hc_slabs *slabs, const struct hc_run *run)
{
	uint64_t bitmap = hc_mem_peek(slabs->mem, run->record + 40);
	unsigned taken = 0;

	if (run->size < SMALLEST_WITH_BITMAP)
		taken = take_offsets(slabs, run);
	for (; run->size >= SMALLEST_WITH_BITMAP && bitmap; bitmap &= bitmap - 1)
		taken += take(slabs, run->first + __builtin_ctzll(bitmap) * run->size, run->size,
			      false);
	slabs->mismatches += run->count - taken != peek16(slabs->mem, run->record + 20);
}

static bool is_transfer_cache(const struct hc_google *google, uint64_t caches, uint64_t class)
{
	uint64_t at = caches + class * TRANSFER_SIZE + TRANSFER_CLASS_AT;

	return hc_mem_peek(google->slabs.mem, at) == class &&
	       hc_mem_peek(google->slabs.mem, at + 8) == google->sizes[class];
}

static bool take_transfer_caches(struct hc_google *google, uint64_t caches)
{
	const struct hc_mem *mem = google->slabs.mem;

	for (unsigned class = 1; class < 8; class ++)
		if (!is_transfer_cache(google, caches, class))
			return false;
	for (uint64_t class = 1; class < google->class_count; class ++) {
		uint64_t cache = caches + class * TRANSFER_SIZE,
			 slots = hc_mem_peek(mem, cache + TRANSFER_SLOTS_AT);
		uint64_t count = is_transfer_cache(google, caches, class)
					 ? hc_mem_peek32(mem, cache + TRANSFER_COUNT_AT)
					 : 0;
		for (uint64_t i = 0; i < HC_MIN(count, MOST_SLOTS); i++)
			take(&google->slabs, hc_mem_peek(mem, slots + 8 * i), google->sizes[class],
			     false);
	}
	return true;
}

// The word has the caches' address, with the logarithm of each one's size in its low byte. A cache
// starts with  top (16) | end (16)  for each class, and each stack of pointers with an odd word.
static bool take_processors_caches(struct hc_google *google, uint64_t word)
{
	const struct hc_mem *mem = google->slabs.mem;
	uint64_t shift = word % 256, headers = 4ULL * google->class_count;
	bool is_found = false;

	for (uint64_t i = 0; shift >= 12 && shift <= 20 && i < MOST_PROCESSORS; i++) {
		uint64_t cache = word - shift + (i << shift);
		if (!HC_RANGE_FIND(&google->slabs.records, cache))
			break;
		if (hc_mem_peek(mem, cache + headers) != cache + headers + 1)
			continue;
		is_found = true;
		for (uint64_t class = 1; class < google->class_count; class ++) {
			for (uint64_t top = peek16(mem, cache + 4 * class); top; top--) {
				uint64_t block = hc_mem_peek(mem, cache + 8 * (top - 1));
				if (block % 2 ||
				    !take(&google->slabs, block, google->sizes[class], true))
					break;
			}
		}
	}
	return is_found;
}

static bool is_a_thread(const struct hc_process *process, uint64_t handle)
{
	HC_EACH(storage, &process->storage)
		if (storage->control_block == handle)
			return true;
	return false;
}

// Several variables may point at one cache, but only the list's head has no previous one.
static bool take_threads_caches(struct hc_google *google, uint64_t cache, struct hc_map *seen)
{
	struct hc_slabs *slabs = &google->slabs;
	const struct hc_mem *mem = slabs->mem;
	uint64_t lists = (uint64_t)google->class_count * LIST_SIZE, previous = 0;

	if (!is_a_thread(slabs->process, hc_mem_peek(mem, cache + lists + THREAD_AFTER)))
		return false;
	while (cache && hc_mem_peek(mem, cache + lists + NEXT_AFTER + 8) == previous &&
	       !(*hc_map_at(seen, cache))++) {
		for (uint64_t class = 1; class < google->class_count; class ++) {
			uint64_t list = cache + class * LIST_SIZE;
			struct hc_free_entry head = {hc_mem_peek(mem, list),
						     google->sizes[class],
						     list,
						     "a list",
						     true,
						     0};
			slabs->mismatches +=
				hc_slabs_take_list(slabs, head) != hc_mem_peek32(mem, list + 8);
		}
		previous = cache;
		cache = hc_mem_peek(mem, cache + lists + NEXT_AFTER);
	}
	slabs->mismatches += previous && cache;
	return previous;
}

void hc_google_free_blocks(struct hc_google *google)
{
	struct hc_slabs *slabs = &google->slabs;
	struct hc_words words = {.mem = slabs->mem, .rest = google->module->data};
	bool has_transfer_caches = false, has_caches = false;
	HC_AUTO_MAP seen = {0};

	HC_EACH(run, &slabs->runs)
		if (run->count > 1 && !hc_cancelled())
			take_span(slabs, run);
	while (hc_words_next(&words)) {
		if (words.value == 1 && !has_transfer_caches)
			has_transfer_caches = take_transfer_caches(
				google, words.address - TRANSFER_CLASS_AT - TRANSFER_SIZE);
		else if (!HC_RANGE_FIND(&slabs->records, words.value))
			continue;
		else if (take_threads_caches(google, words.value, &seen) ||
			 (words.value % 256 && !(*hc_map_at(&seen, ~words.value))++ &&
			  take_processors_caches(google, words.value)))
			has_caches = true;
	}
	slabs->mismatches += !has_transfer_caches + !has_caches;
}
