// Threads' caches. Slabs count a cached block as used, and nothing is written to it.
//
// A cache is an array of bins in thread-local storage, one for each size class. Each bin has a
// stack of pointers, and all stacks lie in one block of the heap. That block is jemalloc's own, and
// is taken out of the index: beyond their tops, the stacks point at blocks that are in use again.
//
//     to 5.2:    low water (32) | count (32) | requests (64) | the stack's end
//     from 5.3:  top | requests (64) | low water, full, empty (the low 16 bits of addresses)
#include "jemalloc/state.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	LARGEST_STACK = 64 << 10,
	LARGEST_AREA = 2 << 20,
	MOST_BINS = 128,
	SLOW_PART = 1024,    // of a cache in 5.3: the bytes within which it points back at the bins
	BEFORE_LARGE = 256,  // to 5.2: the most bytes between the small bins and the large ones
	FRAMES_OF_FILL = 512 // the stack that the functions which fill a bin can take
};

struct cache_reader {
	struct hc_slabs *slabs;
	const struct hc_mem *mem;
	const struct hc_je_copy *copy;
	unsigned word, bin_size;
	const struct hc_thread *busy_thread; // the cache's own, if that is at work
	uint32_t tid;			     // of the cache's thread, or 0
	struct hc_map areas;		     // that have been read
};

static bool is_working_on(const struct cache_reader *reader, struct hc_range stack)
{
	const struct hc_thread *thread = reader->busy_thread;
	struct hc_words words = {.mem = reader->mem,
				 .rest = {thread->sp, thread->sp + FRAMES_OF_FILL}};

	for (unsigned i = 0; i < reader->slabs->core->arch->register_count; i++)
		if (hc_range_has(stack, thread->registers[i]))
			return true;
	while (hc_words_next(&words))
		if (hc_range_has(stack, words.value))
			return true;
	return false;
}

// A bin is filled before its top is moved. Meanwhile, the stack alone knows of the new blocks.
static void pin_in_transit(struct cache_reader *reader, struct hc_range stack)
{
	struct hc_heap *heap = reader->slabs->heap;
	struct hc_words words = {.mem = reader->mem, .rest = stack};

	if (!reader->busy_thread ||
	    !is_working_on(reader, (struct hc_range){stack.start, stack.end + 1}))
		return;
	while (hc_words_next(&words))
		if (hc_heap_is_used(heap, hc_heap_find_start(heap, words.value)))
			HC_PUSH(&heap->pins, {hc_heap_find_start(heap, words.value), NULL});
}

static void take_slots(struct cache_reader *reader, unsigned class, struct hc_range slots)
{
	struct hc_words words = {.mem = reader->mem, .rest = slots};
	bool is_small = class < reader->copy->small_classes;

	while (hc_words_next(&words))
		hc_slabs_take_entry(reader->slabs,
				    &(struct hc_free_entry){
					    words.value, is_small ? reader->copy->sizes[class] : 0,
					    words.address, "a thread's cache", true, reader->tid});
}

static void read_stack(struct cache_reader *reader, unsigned class, struct hc_range stack,
		       uint64_t top)
{
	take_slots(reader, class, (struct hc_range){top, stack.end});
	if (top == stack.end)
		pin_in_transit(reader, stack);
}

// False where it has been read before.
static bool take_area(struct cache_reader *reader, uint64_t area)
{
	struct hc_heap *heap = reader->slabs->heap;
	hc_id id = hc_heap_find(heap, area);

	if ((*hc_map_at(&reader->areas, area))++)
		return false;
	if (hc_heap_is_used(heap, id))
		hc_bit_clear(heap->used, id);
	return true;
}

static bool has_marker(const struct cache_reader *reader, uint64_t address, uint8_t byte)
{
	return hc_mem_peek32(reader->mem, address) == byte * 0x01010101U;
}

// The cache starts with a pointer to its slow part, which ends with the area and a pointer back.
static uint64_t find_marked_area(const struct cache_reader *reader, uint64_t cache, uint64_t slow)
{
	struct hc_words words = {.mem = reader->mem, .rest = {slow, slow + SLOW_PART}};

	for (uint64_t before = 0; hc_words_next(&words); before = words.value)
		if (words.value == cache && has_marker(reader, before, 0x7a))
			return before;
	return 0;
}

static bool read_marked_cache(struct cache_reader *reader, uint64_t cache, uint64_t slow)
{
	const struct hc_heap *heap = reader->slabs->heap;
	uint64_t area = slow - cache + 4 * SLOW_PART < 8 * SLOW_PART
				? find_marked_area(reader, cache, slow)
				: 0;
	uint64_t start = area + reader->word, bin = cache + reader->word;

	// A cache that was switched off has freed its area.
	if (!area || hc_heap_is_free(heap, hc_heap_find(heap, area)) || !take_area(reader, area))
		return area;
	for (unsigned class = 0; class < MOST_BINS && !has_marker(reader, start, 0xa7);
	     class ++, bin += reader->bin_size) {
		uint16_t low_bits[3];
		uint64_t top = hc_mem_peek(reader->mem, bin);
		if (!hc_mem_read(reader->mem, bin + reader->word + 8, low_bits, sizeof(low_bits)))
			break;
		struct hc_range stack = {start + (uint16_t)(low_bits[1] - start),
					 start + (uint16_t)(low_bits[2] - start)};
		if (top < stack.start || top > stack.end) // a bin that is switched off
			continue;
		// Blocks that are held back to catch a use after free.
		take_slots(reader, class, (struct hc_range){start, stack.start});
		read_stack(reader, class, stack, top);
		start = stack.end;
	}
	return true;
}

// The stack of the bin at `bin`, if that follows one that ends at `start`.
static bool follows(const struct cache_reader *reader, uint64_t bin, uint64_t start, uint64_t limit,
		    struct hc_range *stack, uint64_t *top)
{
	*stack = (struct hc_range){start, hc_mem_peek(reader->mem, bin + 16)};
	*top = stack->end - (uint64_t)hc_mem_peek32(reader->mem, bin + 4) * reader->word;
	return stack->end > start && stack->end - start <= LARGEST_STACK && stack->end <= limit &&
	       *top >= start && *top <= stack->end;
}

// Before 5.3 there is no marker, but nothing else has so many pointers that climb through a block.
static bool read_plain_cache(struct cache_reader *reader, uint64_t bins, uint64_t first_end)
{
	const struct hc_heap *heap = reader->slabs->heap;
	hc_id id = hc_heap_find(heap, first_end);
	unsigned class, small = reader->copy->small_classes;
	struct hc_range stack;
	uint64_t top, bin = bins;

	if (!hc_heap_is_used(heap, id))
		return false;
	struct hc_allocation area = hc_heap_get(heap, id);
	uint64_t limit = area.address + area.size;
	for (class = 0, stack.end = area.address; class < small; class ++, bin += reader->bin_size)
		if (!follows(reader, bin, stack.end, limit, &stack, &top))
			return false;
	take_area(reader, area.address);
	for (class = 0, stack.end = area.address, bin = bins; class < MOST_BINS;
	     class ++, bin += reader->bin_size) {
		uint64_t start = stack.end, last = bin + (class == small ? BEFORE_LARGE : 0);
		while (bin <= last && !follows(reader, bin, start, limit, &stack, &top))
			bin += reader->word;
		if (bin > last)
			break;
		read_stack(reader, class, stack, top);
	}
	return true;
}

static bool search(struct cache_reader *reader, struct hc_range range)
{
	struct hc_words words = {.mem = reader->mem, .rest = range};
	bool is_found = false;

	while (hc_words_next(&words))
		if (words.value)
			is_found |=
				reader->copy->has_stack_markers
					? read_marked_cache(reader, words.address, words.value)
					: read_plain_cache(reader, words.address - 16, words.value);
	return is_found;
}

// A library that was opened later may have its storage apart, where the thread's vector leads.
static void search_dynamic_storage(struct cache_reader *reader,
				   const struct hc_thread_storage *storage)
{
	const struct hc_core *core = reader->slabs->core;
	unsigned word = reader->word;
	uint64_t vector = hc_mem_peek(reader->mem,
				      storage->thread_pointer +
					      (core->arch->control_block.below_pointer ? 0 : word));
	uint64_t length = hc_mem_peek(reader->mem, vector - 2 * word);

	for (uint64_t i = 1; i <= HC_MIN(length, 2 * core->modules.count); i++) {
		uint64_t block = hc_mem_peek(reader->mem, vector + 2 * word * i);
		if (block && !hc_range_has(storage->range, block))
			search(reader, (struct hc_range){
					       block, block + HC_MIN(reader->copy->module->tls_size,
								     LARGEST_AREA)});
	}
}

// A cache that the program made for itself has its bins in the same block as its stacks.
static void search_explicit_caches(struct cache_reader *reader, size_t copy)
{
	const struct hc_heap *heap = reader->slabs->heap;

	reader->busy_thread = NULL;
	HC_EACH(run, &reader->slabs->runs) {
		if (run->copy != copy || run->count != 1 || run->size > LARGEST_AREA ||
		    (reader->copy->has_stack_markers && run->first % HC_PAGE) ||
		    hc_mem_peek32(reader->mem, run->record) %
			    (1U << HC_JE_SLAB_BIT) || // not in arena 0
		    !hc_heap_is_used(heap, hc_heap_find(heap, run->first)))
			continue;
		struct hc_range block = {run->first, run->first + run->size};
		uint64_t first_end = hc_mem_peek(reader->mem, block.start + 32);
		if (reader->copy->has_stack_markers && has_marker(reader, block.start, 0x7a))
			search(reader, block);
		else if (!reader->copy->has_stack_markers && hc_range_has(block, first_end))
			read_plain_cache(reader, block.start + 16, first_end);
	}
}

// After a fork by another thread, nothing leads to the main thread's storage. The loader put it in
// a small mapping of its own.
static void search_small_mappings(struct cache_reader *reader)
{
	HC_FREE_VEC hc_ranges unowned = {0};

	reader->busy_thread = NULL;
	hc_slabs_unowned(reader->slabs, &unowned);
	HC_EACH(range, &unowned)
		if (hc_range_size(*range) <= LARGEST_AREA)
			search(reader, *range);
}

static bool lacks_a_thread(const struct hc_process *process)
{
	HC_EACH(thread, &process->core->threads)
		if (!hc_process_storage(process, thread))
			return true;
	return false;
}

void hc_je_read_caches(struct hc_jemalloc *jemalloc, const struct hc_je_copy *copy)
{
	struct hc_slabs *slabs = &jemalloc->slabs;
	unsigned word = slabs->mem->word;
	struct cache_reader reader = {slabs, slabs->mem, copy, word, .bin_size = 16 + word};

	HC_EACH(storage, &slabs->process->storage) {
		const struct hc_thread *thread = storage->thread;
		reader.busy_thread =
			thread && hc_slabs_thread_is_busy(slabs, thread) ? thread : NULL;
		reader.tid = thread ? thread->tid : 0;
		if (!hc_cancelled() && !search(&reader, storage->range))
			search_dynamic_storage(&reader, storage);
	}
	reader.tid = 0;
	if (!slabs->process->knows_all_storage)
		search_small_mappings(&reader);
	search_explicit_caches(&reader, copy - jemalloc->copies.items);
	hc_map_deinit(&reader.areas);
	if (lacks_a_thread(slabs->process) && hc_caveats_reliable(slabs->caveats))
		hc_caveats_gap(
			slabs->caveats,
			"the storage of some threads was not found, so blocks in their caches of "
			"jemalloc's look used; heapcore knows only glibc's threads");
}
