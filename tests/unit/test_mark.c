#include "support/fake_heap.h"
#include "support/unit.h"

#include <heapcore/graph/filter.h>
#include <heapcore/graph/mark.h>
#include <heapcore/util/work.h>

enum {
	WORDS = 300
};

static void fill_near(const struct hc_window *window, uint64_t one_in, uint64_t *seed,
		      uint8_t *bytes, size_t step)
{
	const uint64_t edges[] = {window->start - 1, window->start,
				  window->start + window->size - 1, window->start + window->size,
				  window->start + 99 + (0x2aULL << 56)};

	for (size_t at = 0; at + 8 <= WORDS * 8; at += step) {
		uint64_t value = edges[random_below(seed, HC_LENGTH(edges))];
		if (!random_below(seed, one_in))
			memcpy(bytes + at, &value, 8);
	}
}

TEST(every_filter_equals_the_portable_one)
{
	const struct hc_filter *portable = hc_filter_at(0), *filter;
	uint64_t seed = 1, expected[WORDS + HC_FILTER_SLACK], got[WORDS + HC_FILTER_SLACK];

	for (size_t i = 1; hc_filter_at(i); i++)
		portable = hc_filter_at(i);
	for (unsigned round = 0; round < 3000; round++) {
		struct hc_window window = {UINT64_MAX >> 8 * random_below(&seed, 3), 0x550000000000,
					   1ULL << 44};
		uint8_t memory[WORDS * 8 + 8] = {0}, *bytes = memory + round % 8;
		size_t count = random_below(&seed, WORDS), lines = (WORDS - 1) / 8;
		fill_near(&window, 1ULL << round % 11, &seed, bytes, round % 2 ? 8 : 3);
		size_t kept = portable->words64(bytes, count, &window, expected);
		for (size_t i = 0; (filter = hc_filter_at(i)); i++) {
			assert_int_equal(filter->words64(bytes, count, &window, got), kept);
			assert_memory_equal(got, expected, kept * sizeof(*got));
			assert_int_equal(filter->skip_lines(bytes, lines, &window),
					 portable->skip_lines(bytes, lines, &window));
			assert_int_equal(filter->find_disguised(bytes, lines, &window),
					 portable->find_disguised(bytes, lines, &window));
		}
	}
}

static void assert_marked_exactly(struct fake_heap *fake)
{
	HC_FREE uint64_t *expected = fake_heap_reach(fake, &fake->anchors, HC_NO_ID);
	size_t count = fake->blocks.count, reached = hc_bitmap_count(expected, count);

	assert_true(reached > count / 10 && reached < count);
	for (unsigned way = 0; way < 4; way++) {
		hc_set_threads(way % 2 ? 5 : 1);
		struct hc_marks marks =
			hc_mark(fake->roots, &(struct hc_mark_rules){HC_ROOTS_ALL, NULL, way / 2});
		assert_memory_equal(marks.reached, expected,
				    hc_bitmap_words(count) * sizeof(uint64_t));
		hc_marks_deinit(&marks);
	}
	fake_heap_destroy(fake);
}

// Wide enough for the parallel sweeps.
TEST(a_random_graph_is_marked_exactly)
{
	enum {
		COUNT = 60000
	};
	uint64_t seed = 2;
	struct fake_heap *fake = fake_heap_create(COUNT, 9, &seed);

	for (size_t i = 0; i < 2 * COUNT; i++) {
		hc_id from = random_below(&seed, COUNT);
		fake_heap_link(fake, from, i % 4 ? random_below(&seed, COUNT) : (from + 1) % COUNT);
	}
	for (size_t i = 0; i < FAKE_ROOT_WORDS; i++)
		fake_heap_anchor(fake, random_below(&seed, COUNT));
	assert_marked_exactly(fake);
}

// Long enough for the switch to compact edges.
TEST(a_shuffled_list_is_marked_exactly)
{
	enum {
		COUNT = 40009,
		STRIDE = 7919
	};
	uint64_t seed = 3;
	struct fake_heap *fake = fake_heap_create(COUNT, 0, &seed);

	for (size_t i = 0; i < COUNT - 100; i++)
		fake_heap_link(fake, i * STRIDE % COUNT, (i + 1) * STRIDE % COUNT);
	fake_heap_anchor(fake, 0);
	assert_marked_exactly(fake);
}

TEST(a_weak_slot_reaches_but_not_surely)
{
	uint64_t seed = 4;
	struct fake_heap *fake = fake_heap_create(30, 0, &seed);
	uint64_t slot = fake->blocks.items[1].end - 8;

	fake_heap_anchor(fake, 0);
	fake_heap_link(fake, 0, 1);
	fake_heap_link(fake, 1, 2);
	fake_heap_link(fake, 1, 3);
	hc_u64s slots = {0};
	HC_PUSH(&slots, slot);
	struct hc_weak_slots weak = hc_weak_slots_create(fake->heap, slots);
	for (int in_order = 0; in_order < 2; in_order++) {
		struct hc_marks marks = hc_mark(
			fake->roots, &(struct hc_mark_rules){HC_ROOTS_ALL, &weak, in_order});
		assert_int_equal(marks.surely_reached[0], 0xb);
		assert_int_equal(marks.reached[0], 0xf);
		hc_marks_deinit(&marks);
	}
	hc_weak_slots_deinit(&weak);
	fake_heap_destroy(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_filter_equals_the_portable_one),
					   cmocka_unit_test(a_random_graph_is_marked_exactly),
					   cmocka_unit_test(a_shuffled_list_is_marked_exactly),
					   cmocka_unit_test(a_weak_slot_reaches_but_not_surely)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
