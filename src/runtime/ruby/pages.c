// A page is known by its descriptor, which points back at it. That needs none of the interpreter's
// variables, and a page whose descriptor is damaged merely stays what it was: a root, or a block.
#include "runtime/ruby/pages.h"

#include <heapcore/util/work.h>

enum {
	PAGES_A_TASK = 64,
	// Up to 3.0 a page is a little short, so that malloc's header fits before the next.
	MALLOC_ALLOWANCE = 40,
	TRANSIENT_BLOCK = 32 << 10,
	TRANSIENT_BLOCKS = 1024,
};

static bool read_page(const struct hc_ruby *ruby, uint64_t address, uint64_t descriptor,
		      struct hc_ruby_page *page)
{
	const struct hc_ruby_page_format *format = ruby->layout->page;
	const uint8_t *fields =
		descriptor % 8 ? NULL : hc_mem_view(ruby->mem, descriptor, format->first_slot + 8);

	if (!fields)
		return false;
	uint32_t sizes = hc_load(fields, 4);
	*page = (struct hc_ruby_page){address, descriptor, hc_load(fields + format->first_slot, 8),
				      .slot_size = format->has_one_size ? HC_RUBY_SMALLEST_SLOT
									: sizes & 0xffff,
				      .count = format->has_one_size ? sizes & 0xffff : sizes >> 16};
	if (format->has_pool && hc_load(fields + format->first_slot - 8, 8) != address)
		return false;
	if (format->has_pool && !sizes) {
		page->first_slot = address + 8;
		return true;
	}
	uint64_t multiple = page->slot_size / HC_RUBY_SMALLEST_SLOT,
		 head = page->first_slot - address, size = (uint64_t)page->slot_size * page->count;
	if (page->slot_size % HC_RUBY_SMALLEST_SLOT || __builtin_popcountll(multiple) != 1 ||
	    multiple >> HC_RUBY_SLOT_SIZES || head < 8 || head % 8 ||
	    head > 2ULL * page->slot_size || head + size > format->size ||
	    head + size + page->slot_size + MALLOC_ALLOWANCE < format->size)
		return false;
	page->slots = hc_mem_view(ruby->mem, page->first_slot, size);
	return page->slots;
}

// A freed page keeps its contents, as does its descriptor.
static bool was_freed(const struct hc_heap *heap, const struct hc_ruby_page *page)
{
	return hc_heap_is_free(heap, hc_heap_find(heap, page->descriptor)) ||
	       hc_heap_is_free(heap, hc_heap_find(heap, page->address));
}

void hc_ruby_find_pages(struct hc_ruby *ruby)
{
	uint64_t size = ruby->layout->page->size;
	struct hc_ruby_page page;

	ruby->pages.count = 0;
	hc_map_deinit(&ruby->page_numbers);
	ruby->page_numbers = (struct hc_map){0};
	HC_EACH(span, &ruby->mem->spans) {
		uint64_t length = hc_range_size(span->range);
		for (uint64_t at = -span->range.start % size; at + 8 <= length; at += size) {
			uint64_t address = span->range.start + at;
			if (HC_RANGE_FIND(&ruby->mem->holes, address) ||
			    !read_page(ruby, address, hc_load(span->bytes + at, 8), &page) ||
			    address + size < address || was_freed(ruby->heap, &page))
				continue;
			*hc_map_at(&ruby->page_numbers, address) = ruby->pages.count;
			HC_PUSH(&ruby->pages, page);
		}
		if (hc_cancelled())
			break;
	}
	ruby->bounds = (struct hc_range){0};
	if (ruby->pages.count)
		ruby->bounds = (struct hc_range){ruby->pages.items[0].address,
						 HC_LAST(&ruby->pages).address + size};
}

// Its variables end with  promoted objects | their capacity and count | area | blocks in the area
static void find_transient_heap(struct hc_ruby *ruby)
{
	const uint64_t size = (uint64_t)TRANSIENT_BLOCK * TRANSIENT_BLOCKS;
	struct hc_words words = {.mem = ruby->mem, .rest = ruby->variables};

	for (uint64_t area = 0; hc_words_next(&words); area = words.value) {
		if ((uint32_t)words.value != TRANSIENT_BLOCKS || !area || area % TRANSIENT_BLOCK ||
		    area + size < area ||
		    hc_mem_present(ruby->mem, (struct hc_range){area, area + size}) != size ||
		    hc_heap_find(ruby->heap, area) != hc_heap_find(ruby->heap, area + size - 1) ||
		    HC_COUNT_UP_TO(&ruby->pages, area + size - 1) !=
			    HC_COUNT_UP_TO(&ruby->pages, area - 1))
			continue;
		ruby->transient = (struct hc_range){area, area + size};
		ruby->promoted_list = hc_mem_peek(ruby->mem, words.address - 24);
		return;
	}
}

// `arenas` has, by slot size, one more than each arena's number.
static void add_region(struct hc_ruby *ruby, struct hc_map *arenas, struct hc_range whole,
		       struct hc_range slots, uint32_t slot_size)
{
	struct hc_heap *own = ruby->own;
	uint64_t *arena = hc_map_at(arenas, slot_size);

	if (!*arena) {
		HC_PUSH(&own->arenas, {.address = whole.start});
		*arena = own->arenas.count;
	}
	uint32_t number = *arena - 1;
	own->arenas.items[number].size += hc_range_size(whole);
	HC_PUSH(&own->regions, {.range = slots, .stride = slot_size, .arena = number});
	if (own->claims.count && HC_LAST(&own->claims).range.end == whole.start &&
	    HC_LAST(&own->claims).arena == number)
		HC_LAST(&own->claims).range.end = whole.end;
	else
		HC_PUSH(&own->claims, {whole, HC_CLAIM_ARENA, number});
}

void hc_ruby_add_regions(struct hc_ruby *ruby)
{
	const struct hc_ruby_page_format *format = ruby->layout->page;
	HC_AUTO_MAP arenas = {0};

	HC_EACH(page, &ruby->pages) {
		struct hc_range whole = {page->address, page->address + format->size},
				slots = {page->first_slot,
					 page->first_slot +
						 (uint64_t)page->count * page->slot_size};
		if (!page->count)
			slots.end = whole.end;
		if (format->has_one_size)
			whole.end = HC_MAX(whole.end - MALLOC_ALLOWANCE, slots.end);
		add_region(ruby, &arenas, whole, slots, page->slot_size);
	}
	if (!hc_ruby_is_since(ruby, 33))
		find_transient_heap(ruby);
	if (!ruby->transient.end)
		return;
	// As a region, it takes the place of the block of malloc's that it may be.
	HC_PUSH(&ruby->own->regions, {.range = ruby->transient, .arena = HC_NO_ARENA});
	HC_PUSH(&ruby->own->claims, {ruby->transient, HC_CLAIM_STATE, HC_NO_ARENA});
}

struct census {
	const struct hc_ruby *ruby;
	hc_u64s data_objects[HC_MAX_THREADS];
};

static void set_free(struct hc_heap *own, size_t word, uint64_t bits)
{
	__atomic_fetch_or(&own->free[word], bits, __ATOMIC_RELAXED);
	__atomic_fetch_and(&own->used[word], ~bits, __ATOMIC_RELAXED);
}

static void classify_page(struct hc_heap *own, const struct hc_ruby_page *page,
			  hc_u64s *data_objects)
{
	size_t first = hc_heap_find(own, page->first_slot);
	uint64_t free_bits = 0;

	if (!page->count)
		set_free(own, first / 64, 1ULL << first % 64);
	for (size_t i = 0, id = first; i < page->count; i++, id++) {
		unsigned type = page->slots[i * page->slot_size] & 0x1f;
		free_bits |= (uint64_t)!type << id % 64;
		if (type == HC_RUBY_DATA)
			HC_PUSH(data_objects, page->first_slot + i * page->slot_size);
		if (free_bits && (id % 64 == 63 || i + 1 == page->count)) {
			set_free(own, id / 64, free_bits);
			free_bits = 0;
		}
	}
}

static void classify_pages(void *context, size_t task, unsigned worker)
{
	struct census *census = context;
	const struct hc_ruby *ruby = census->ruby;
	size_t end = HC_MIN((task + 1) * PAGES_A_TASK, ruby->pages.count);

	for (size_t i = task * PAGES_A_TASK; i < end; i++)
		classify_page(ruby->own, &ruby->pages.items[i], &census->data_objects[worker]);
}

void hc_ruby_classify_slots(struct hc_ruby *ruby)
{
	struct census census = {.ruby = ruby};

	hc_parallel(ruby->pages.count / PAGES_A_TASK + 1, classify_pages, &census);
	for (size_t i = 0; i < HC_MAX_THREADS; i++) {
		HC_EACH(object, &census.data_objects[i])
			HC_PUSH(&ruby->data_objects, *object);
		free(census.data_objects[i].items);
	}
	HC_SORT(&ruby->data_objects, hc_compare_u64);
	// It is mostly untouched or stale, so it is no allocation, and is read only through
	// objects.
	if (ruby->transient.end)
		hc_bit_clear(ruby->own->used, hc_heap_find(ruby->own, ruby->transient.start));
}

// In a page that waits to be swept, an object without a mark is dead, though it looks whole.
void hc_ruby_find_condemned(struct hc_ruby *ruby)
{
	const struct hc_ruby_layout *layout = ruby->layout;
	size_t marks_size = hc_bitmap_words(layout->page->size / HC_RUBY_SMALLEST_SLOT) * 8;

	ruby->condemned = hc_bitmap_create(ruby->heap->count);
	HC_EACH(page, &ruby->pages) {
		const uint8_t *marks =
			hc_mem_view(ruby->mem, page->descriptor + layout->page->marks, marks_size);
		if (!marks ||
		    !(hc_mem_peek32(ruby->mem, page->descriptor + layout->page_flags) & 1))
			continue;
		for (size_t i = 0; i < page->count; i++) {
			uint64_t address = page->first_slot + i * page->slot_size,
				 bit = (address - page->address) / HC_RUBY_SMALLEST_SLOT;
			hc_id id = hc_heap_find(ruby->heap, address);
			if (id != HC_NO_ID && !(marks[bit / 8] >> bit % 8 & 1))
				hc_bit_set(ruby->condemned, id);
		}
	}
}
