// A main arena of glibc 2.32 to 2.41, laid out by hand.
#include "support/fake_process.h"
#include "support/unit.h"

#include <heapcore/glibc/glibc.h>

#include <string.h>

#define AT(offset) (FAKE_BASE + (offset))
#define ARENA AT(0x2000)
#define TOP_FIELD (ARENA + 96)
#define UNSORTED TOP_FIELD // a bin's links are placed as if it were a chunk
#define ABORT_PAGE AT(0x5000)
#define MAPPING AT(0x8000)
#define HEAP_START AT(0x10000)
#define HEAP_END AT(0x30000)
enum {
	PREV_INUSE = 1,
	IS_MMAPPED = 2,
	MAPPING_SIZE = 3 * HC_PAGE,
	BINS = 127,
	NEXT_AT = 2160,
	SYSTEM_MEM_AT = 2184,
};

struct arena_image {
	struct fake_process fake;
	uint64_t top;
	struct hc_heap *heap;
};

static void put(struct arena_image *image, uint64_t address, uint64_t value)
{
	fake_process_write(&image->fake, address, value);
}

static uint64_t get(const struct arena_image *image, uint64_t address)
{
	return hc_mem_peek(&image->fake.core.mem, address);
}

static void move_top(struct arena_image *image, uint64_t top)
{
	image->top = top;
	put(image, TOP_FIELD, top);
	put(image, top + 8, (HEAP_END - top) | PREV_INUSE);
}

static void begin(struct arena_image *image)
{
	fake_process_init(&image->fake, HEAP_END - FAKE_BASE);
	fake_process_add_module(&image->fake, "libc.so.6", (struct hc_range){ARENA, AT(0x4000)});
	for (uint64_t head = UNSORTED; head < UNSORTED + 16 * BINS; head += 16) {
		put(image, head + 16, head);
		put(image, head + 24, head);
	}
	put(image, ARENA + NEXT_AT, ARENA);
	put(image, ARENA + SYSTEM_MEM_AT, HEAP_END - HEAP_START);
	move_top(image, HEAP_START);
}

static uint64_t chunk_for(uint64_t request)
{
	return HC_MAX(32, hc_align_up(request + 8, 16));
}

static uint64_t allocate(struct arena_image *image, uint64_t request)
{
	uint64_t chunk = image->top;

	put(image, chunk + 8, chunk_for(request) | PREV_INUSE);
	move_top(image, chunk + chunk_for(request));
	return chunk + 16;
}

static void free_to_fast_bin(struct arena_image *image, uint64_t user)
{
	uint64_t head = ARENA + 16 + (get(image, user - 8) / 16 - 2) * 8;

	put(image, user, get(image, head) ^ user >> 12);
	put(image, head, user - 16);
}

// The bin must be empty, and both neighbours in use.
static void free_to_unsorted_bin(struct arena_image *image, uint64_t user)
{
	uint64_t chunk = user - 16, size = get(image, user - 8) - PREV_INUSE;

	for (uint64_t link = 16; link <= 24; link += 8) {
		put(image, UNSORTED + link, chunk);
		put(image, chunk + link, UNSORTED);
	}
	put(image, chunk + size, size);
	put(image, chunk + size + 8, get(image, chunk + size + 8) - PREV_INUSE);
}

static const struct hc_heap *build(struct arena_image *image)
{
	const struct hc_allocator_ops *const allocators[] = {&hc_allocator_glibc};

	assert_ok(hc_heap_create(&image->fake.process, allocators, 1, &image->fake.caveats,
				 &image->heap));
	assert_true(hc_caveats_reliable(&image->fake.caveats));
	return image->heap;
}

static void end(struct arena_image *image)
{
	hc_heap_destroy(image->heap);
	fake_process_deinit(&image->fake);
}

static const char *where_free(const struct hc_heap *heap, uint64_t user)
{
	struct hc_allocation chunk = hc_heap_get(heap, hc_heap_find_start(heap, user));

	return hc_heap_where_free(heap, &chunk);
}

static uint64_t whole_pages(const void *context, struct hc_range range)
{
	(void)context;
	return hc_range_size((struct hc_range){hc_align_up(range.start, HC_PAGE),
					       hc_align_down(range.end, HC_PAGE)});
}

TEST(free_chunks_are_told_apart_and_accounted_for)
{
	struct arena_image image;
	struct hc_arena_memory arena = {0};
	struct hc_account account = {.resident = whole_pages, .arenas = &arena};

	begin(&image);
	uint64_t fast[] = {allocate(&image, 40), allocate(&image, 40)};
	allocate(&image, 100);
	uint64_t large = allocate(&image, 3 * HC_PAGE + 8), last = allocate(&image, 100);
	free_to_fast_bin(&image, fast[0]);
	free_to_fast_bin(&image, fast[1]);
	free_to_unsorted_bin(&image, large);
	const struct hc_heap *heap = build(&image);
	assert_int_equal(heap->damage.count, 0);
	assert_int_equal(hc_heap_total(heap, heap->used).bytes, 2 * 104);
	assert_string_equal(where_free(heap, fast[0]), "in a fast bin");
	assert_string_equal(where_free(heap, large), "in a bin");
	assert_string_equal(where_free(heap, image.top + 16), "the top of its arena");

	hc_heap_account(heap, &account);
	assert_int_equal(account.free_parts.items[0].bytes, 2 * 40 + 3 * HC_PAGE + 8);
	assert_int_equal(account.free_parts.items[1].bytes, HEAP_END - image.top - 16);
	assert_int_equal(arena.pinned_by, last);
	assert_int_equal(arena.trimmable, 2 * HC_PAGE + HEAP_END - hc_align_up(image.top, HC_PAGE));
	free(account.free_parts.items);
	end(&image);
}

TEST(a_block_stands_for_the_requests_that_can_give_it)
{
	enum {
		LARGEST = 400
	};
	struct arena_image image;

	begin(&image);
	for (uint64_t request = 24; request < LARGEST; request += 16)
		allocate(&image, request);
	const struct hc_heap *heap = build(&image);
	assert_int_equal(hc_heap_total(heap, heap->used).count, 24);
	HC_EACH_ALLOCATION(block, heap, heap->used, 0, heap->count) {
		for (uint64_t request = 0; request < 2 * LARGEST; request++) {
			uint64_t remainder = block.size + 8 - chunk_for(request);
			assert_int_equal(hc_range_has(hc_heap_requests_for(heap, &block), request),
					 remainder == 0 || remainder == 16);
		}
	}
	end(&image);
}

TEST(a_mapped_chunk_stands_for_a_page_of_requests)
{
	struct arena_image image;
	struct hc_allocation block;

	begin(&image);
	put(&image, MAPPING + 8, MAPPING_SIZE | IS_MMAPPED);
	allocate(&image, 1);
	const struct hc_heap *heap = build(&image);
	assert_true(hc_heap_used_at(heap, MAPPING + 16, &block));
	struct hc_range requests = hc_heap_requests_for(heap, &block);
	for (uint64_t request = 0; request < 2 * MAPPING_SIZE; request++)
		if (hc_align_up(chunk_for(request) + 8, HC_PAGE) == MAPPING_SIZE)
			assert_true(hc_range_has(requests, request));
	assert_in_range(hc_range_size(requests), HC_PAGE, HC_PAGE + 16);
	end(&image);
}

TEST(an_overflow_costs_one_chunk_and_names_its_culprit)
{
	struct arena_image image;
	uint64_t blocks[40];

	begin(&image);
	for (size_t i = 0; i < HC_LENGTH(blocks); i++)
		blocks[i] = allocate(&image, 40);
	for (uint64_t at = blocks[5]; at < blocks[6]; at += 8)
		put(&image, at, 0x4141414141414141);
	const struct hc_heap *heap = build(&image);
	assert_int_equal(heap->damage.count, 1);
	assert_int_equal(heap->damage.items[0].kind, HC_DAMAGE_OVERFLOW);
	assert_int_equal(heap->damage.items[0].culprit, blocks[5]);
	assert_int_equal(hc_heap_total(heap, heap->used).count, HC_LENGTH(blocks) - 1);
	end(&image);
}

TEST(an_abort_is_blamed_on_the_block_that_fits_its_message)
{
	static const char text[] = "double free or corruption (fasttop)";
	struct arena_image image;

	begin(&image);
	uint64_t used = allocate(&image, 40), freed = allocate(&image, 40);
	uint64_t registers[] = {used, freed - 16};
	allocate(&image, 40);
	free_to_fast_bin(&image, freed);
	put(&image, AT(0x3000), ABORT_PAGE);
	put(&image, ABORT_PAGE, HC_PAGE);
	memcpy((char *)image.fake.words + (ABORT_PAGE - FAKE_BASE) + 4, text, sizeof(text));
	const struct hc_heap *heap = build(&image);
	assert_string_equal(hc_heap_abort_message(heap).text, text);
	struct hc_damage finding =
		hc_heap_explain_abort(heap, &(struct hc_failed_call){.own = {registers, 2, 2}});
	assert_int_equal(finding.kind, HC_DAMAGE_DOUBLE_FREE);
	assert_int_equal(finding.culprit, freed);
	free(finding.message);
	end(&image);
}

TEST(mcheck_is_known_by_its_header)
{
	const uint64_t magic = 0xfedabeeb;

	for (uint64_t has_header = 0; has_header < 2; has_header++) {
		struct arena_image image;
		begin(&image);
		uint64_t block = allocate(&image, 100);
		put(&image, block + 8, magic);
		put(&image, block + 32, block);
		put(&image, block + 40, has_header ? block ^ magic : 0);
		assert_int_equal(build(&image)->hidden_leaks.list.count, has_header);
		end(&image);
	}
}

TEST(gslice_counts_only_once_it_has_a_slab)
{
	for (uint64_t has_slab = 0; has_slab < 2; has_slab++) {
		struct arena_image image;
		begin(&image);
		uint64_t table = allocate(&image, 1000), slab = allocate(&image, 1024 - 16);
		uint64_t record = slab + 1024 - 48, variables = AT(0x3000);
		put(&image, variables, 128);
		put(&image, variables + 8, 8192);
		put(&image, variables + 96, table);
		put(&image, table + 40, has_slab ? record : 0);
		put(&image, record + 16, record);
		put(&image, record + 24, record);
		assert_int_equal(build(&image)->hidden_leaks.list.count, has_slab);
		end(&image);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(free_chunks_are_told_apart_and_accounted_for),
		cmocka_unit_test(a_block_stands_for_the_requests_that_can_give_it),
		cmocka_unit_test(a_mapped_chunk_stands_for_a_page_of_requests),
		cmocka_unit_test(an_overflow_costs_one_chunk_and_names_its_culprit),
		cmocka_unit_test(an_abort_is_blamed_on_the_block_that_fits_its_message),
		cmocka_unit_test(mcheck_is_known_by_its_header),
		cmocka_unit_test(gslice_counts_only_once_it_has_a_slab)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
