#include "support/fake_heap.h"
#include "support/unit.h"

enum {
	COUNT = 30000
};

TEST(ids_and_addresses_agree)
{
	uint64_t seed = 1;
	struct fake_heap *fake = fake_heap_create(COUNT, 7, &seed);
	struct hc_allocation cursor = {0}, found;

	assert_int_equal(fake->heap->count, COUNT);
	for (hc_id id = 0; id < COUNT; id++) {
		struct hc_range block = fake->blocks.items[id];
		assert_int_equal(hc_heap_get(fake->heap, id).address, block.start);
		assert_int_equal(hc_heap_get(fake->heap, id).size, hc_range_size(block));
		assert_int_equal(hc_heap_find(fake->heap, block.start), id);
		assert_int_equal(hc_heap_find(fake->heap, block.end - 1), id);
		assert_int_equal(hc_heap_find(fake->heap, block.end), HC_NO_ID);
		assert_int_equal(hc_heap_find_start(fake->heap, block.start + 16), HC_NO_ID);
		assert_int_equal(hc_heap_used_at(fake->heap, block.start, &found) ? found.size : 0,
				 id % 7 == 6 ? 0 : hc_range_size(block));
	}
	for (hc_id id = 0; id < COUNT; id += 1 + random_below(&seed, 20)) {
		hc_heap_seek(fake->heap, &cursor, id);
		assert_int_equal(cursor.address, fake->blocks.items[id].start);
		assert_int_equal(cursor.address + cursor.size, fake->blocks.items[id].end);
	}
	fake_heap_destroy(fake);
}

TEST(totals_count_each_member_once)
{
	uint64_t seed = 2;
	struct fake_heap *fake = fake_heap_create(COUNT, 0, &seed);

	for (uint64_t percent = 0; percent <= 100; percent += 25) {
		HC_FREE uint64_t *members = hc_bitmap_create(COUNT);
		struct hc_total expected = {0};
		for (size_t id = 0; id < COUNT; id++) {
			if (random_below(&seed, 100) >= percent)
				continue;
			hc_bit_set(members, id);
			hc_total_add(&expected,
				     (struct hc_total){1, hc_range_size(fake->blocks.items[id])});
		}
		assert_int_equal(hc_heap_total(fake->heap, members).count, expected.count);
		assert_int_equal(hc_heap_total(fake->heap, members).bytes, expected.bytes);
	}
	fake_heap_destroy(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(ids_and_addresses_agree),
					   cmocka_unit_test(totals_count_each_member_once)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
