#include "support/unit.h"

#include <heapcore/util/bitmap.h>
#include <heapcore/util/lines.h>
#include <heapcore/util/map.h>
#include <heapcore/util/range.h>
#include <heapcore/util/work.h>

#include <string.h>

TEST(numbers_are_read_in_the_base_that_they_name)
{
	static const struct {
		const char *text;
		unsigned base;
		uint64_t value;
	} good[] = {{"100", 16, 256},
		    {"100", 10, 100},
		    {"0x100", 10, 256},
		    {"0n100", 16, 100},
		    {"10K", 16, 10240},
		    {"2m", 16, 2 << 20},
		    {"ffffffffffffffff", 16, UINT64_MAX}};
	static const char *const bad[] = {
		"", "0x", "K", "1aK", "-1", "1 ", "0x1K", "10000000000000000", "99999999999G"};
	uint64_t value;

	for (size_t i = 0; i < HC_LENGTH(good); i++) {
		assert_true(hc_parse_number(good[i].text, good[i].base, &value));
		assert_int_equal(value, good[i].value);
	}
	for (size_t i = 0; i < HC_LENGTH(bad); i++)
		assert_false(hc_parse_number(bad[i], 16, &value));
}

TEST(sizes_are_read_as_they_are_written)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} good[] = {
		{"4K", 4096}, {"1.5kB", 1500}, {"52.9 MB", 52900000}, {"24B", 24}, {"0x1B", 27}};
	static const char *const bad[] = {"kB", "1.5", "1.2.3MB", "-1kB", "1e3kB", "99999999999GB"};
	uint64_t bytes;

	for (size_t i = 0; i < HC_LENGTH(good); i++) {
		assert_true(hc_parse_size(good[i].text, &bytes));
		assert_int_equal(bytes, good[i].bytes);
	}
	for (size_t i = 0; i < HC_LENGTH(bad); i++)
		assert_false(hc_parse_size(bad[i], &bytes));
}

TEST(numbers_are_written_for_people)
{
	assert_string_equal(hc_grouped(999).text, "999");
	assert_string_equal(hc_grouped(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(hc_human_size(999).text, "999 B");
	assert_string_equal(hc_human_size(999960).text, "1.0 MB");
	assert_string_equal(hc_human_size(UINT64_MAX).text, "18.4 EB");
}

TEST(ranges_are_joined_and_subtracted)
{
	HC_FREE_VEC hc_ranges holes = {0};
	HC_FREE_VEC hc_ranges rest = {0};

	HC_PUSH(&holes, {50, 60});
	HC_PUSH(&holes, {5, 20});
	HC_PUSH(&holes, {20, 30});
	HC_PUSH(&holes, {40, 40});
	hc_ranges_normalize(&holes);
	assert_int_equal(holes.count, 2);
	hc_ranges_subtract((struct hc_range){10, 70}, &holes, &rest);
	assert_memory_equal(rest.items, ((struct hc_range[]){{30, 50}, {60, 70}}),
			    2 * sizeof(struct hc_range));
	assert_null(HC_RANGE_FIND(&holes, 30));
	assert_ptr_equal(HC_RANGE_FIND(&holes, 59), &holes.items[1]);
}

TEST(a_map_keeps_every_key_as_it_grows)
{
	HC_AUTO_MAP map = {0};

	for (uint64_t key = 0; key < 5000; key++)
		*hc_map_at(&map, key << 12) = key + 1;
	for (uint64_t key = 0; key < 5000; key++)
		assert_int_equal(*hc_map_find(&map, key << 12), key + 1);
	assert_null(hc_map_find(&map, 1));
}

static void set_own_bit(void *bitmap, size_t index, unsigned worker)
{
	if (worker < hc_threads())
		hc_bit_set_shared(bitmap, index);
}

TEST(a_parallel_loop_runs_each_task_unless_cancelled)
{
	HC_FREE uint64_t *done = hc_bitmap_create(1000);

	hc_set_threads(4);
	hc_set_cancelled(true);
	hc_parallel(1000, set_own_bit, done);
	assert_int_equal(hc_bitmap_count(done, 1000), 0);
	hc_set_cancelled(false);
	hc_parallel(1000, set_own_bit, done);
	assert_int_equal(hc_bitmap_count(done, 1000), 1000);
}

TEST(lines_read_the_same_however_they_were_saved)
{
	char saved[] = "\xef\xbb\xbf one \r\n\r\n\ttwo\xc2\xa0words\rthree\n\0";
	struct hc_lines lines = {.file = fmemopen(saved, sizeof(saved), "r")};
	static const char *const expected[] = {"one", "", "two words", "three"};
	const char *line;

	for (size_t i = 0; i < HC_LENGTH(expected); i++) {
		assert_ok(hc_lines_next(&lines, &line));
		assert_string_equal(line, expected[i]);
	}
	assert_fails_with(hc_lines_next(&lines, &line), "line 5 holds a zero byte");
	fclose(lines.file);
	hc_lines_deinit(&lines);
}

TEST(the_closest_word_is_suggested)
{
	struct hc_suggester suggester = {.typed = "laeked"};
	HC_AUTO_TEXT text = {0};

	hc_suggester_offer(&suggester, "used");
	hc_suggester_offer(&suggester, "leaked");
	hc_suggester_write(&suggester, "", &text);
	assert_string_equal(hc_text_get(&text), "; did you mean 'leaked'?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_read_in_the_base_that_they_name),
		cmocka_unit_test(sizes_are_read_as_they_are_written),
		cmocka_unit_test(numbers_are_written_for_people),
		cmocka_unit_test(ranges_are_joined_and_subtracted),
		cmocka_unit_test(a_map_keeps_every_key_as_it_grows),
		cmocka_unit_test(a_parallel_loop_runs_each_task_unless_cancelled),
		cmocka_unit_test(lines_read_the_same_however_they_were_saved),
		cmocka_unit_test(the_closest_word_is_suggested),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
