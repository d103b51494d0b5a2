#include "../../tools/recorder/format.h"
#include "analysis/sites/table.h"
#include "support/unit.h"

TEST(stamps_keep_order_and_26_bits)
{
	uint64_t last = 0, ten_years = 10ULL * 365 * 86400 * 1000000;

	for (uint64_t time = 0; time < ten_years; time += time / 7 + 1) {
		uint64_t kept = hcr_stamp_time(hcr_stamp(time));
		assert_in_range(kept, HC_MAX(last, time - (time >> 26)), time);
		last = kept;
	}
}

TEST(an_entry_gives_back_its_fields_and_is_no_pointer)
{
	uint64_t entry = hcr_entry(hcr_key(~0x7f12345ffff0ULL), 0xabcdef, 0x12345678);

	assert_int_equal(hcr_entry_offset(entry), 0x3fff0);
	assert_int_equal(hcr_entry_stack(entry), 0xabcdef);
	assert_int_equal(hcr_entry_size(entry), 0x345678);
	assert_true(entry >> 63);
}

TEST(the_largest_table_holds_a_region_of_the_smallest_blocks)
{
	assert_true(hcr_class_buckets(HCR_TABLE_CLASSES - 1) * (HCR_BUCKET_SLOTS - 1) >=
		    (1 << HCR_REGION_BITS) / 8);
}

// Cores of these versions exist, so these can never change.
TEST(the_layout_is_that_of_versions_1_to_3)
{
	assert_int_equal(HCR_VERSION, 3);
	assert_int_equal(sizeof(struct hcr_preamble), 4144);
	assert_int_equal(offsetof(struct hcr_header, stack_memory), 8312);
	assert_int_equal(offsetof(struct hcr_header, interpreters), 8344);
	assert_int_equal(sizeof(struct hcr_header), 8392);
	assert_int_equal(sizeof(struct hcr_place), 40);
	assert_int_equal(sizeof(struct hcr_text), 24);
	assert_int_equal(sizeof(struct hcr_stack), 64);
	assert_int_equal(offsetof(struct hcr_module, bias), 256);
	assert_int_equal(sizeof(struct hcr_module), 304);
	assert_int_equal(sizeof(struct hcr_bucket), 64);
	assert_int_equal(sizeof(struct hcr_recent), 32);
}

TEST(ages_are_read)
{
	static const struct {
		const char *text;
		uint64_t age;
	} good[] = {{"40us", 40},	{"250ms", 250000},    {"1.5s", 1500000},  {"2", 2000000},
		    {"10m", 600000000}, {"10min", 600000000}, {"2h", 7200000000}, {"0", 0}};
	static const char *const bad[] = {"",	"s",   ".",   "1.2.3",
					  "-1", "5 s", "1e3", "999999999999d"};
	uint64_t age;

	for (size_t i = 0; i < HC_LENGTH(good); i++) {
		assert_true(hc_parse_age(good[i].text, &age));
		assert_int_equal(age, good[i].age);
	}
	for (size_t i = 0; i < HC_LENGTH(bad); i++)
		assert_false(hc_parse_age(bad[i], &age));
}

TEST(ages_are_written)
{
	assert_string_equal(hc_human_age(0).text, "0 us");
	assert_string_equal(hc_human_age(2500000).text, "2.5 s");
	assert_string_equal(hc_human_age(600000000).text, "10 min");
}

TEST(template_arguments_are_dropped)
{
	static const char *const names[][2] = {
		{"std::map<long, std::vector<int>>::operator[]", "std::map::operator[]"},
		{"std::operator<<<std::char_traits<char>>", "std::operator<<"},
		{"<Vec<T, fn() -> u8> as Clone>::clone", "<Vec as Clone>::clone"},
	};

	for (size_t i = 0; i < HC_LENGTH(names); i++) {
		HC_FREE char *name = hc_site_frames_shorten(names[i][0]);
		assert_string_equal(name, names[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stamps_keep_order_and_26_bits),
		cmocka_unit_test(an_entry_gives_back_its_fields_and_is_no_pointer),
		cmocka_unit_test(the_largest_table_holds_a_region_of_the_smallest_blocks),
		cmocka_unit_test(the_layout_is_that_of_versions_1_to_3),
		cmocka_unit_test(ages_are_read),
		cmocka_unit_test(ages_are_written),
		cmocka_unit_test(template_arguments_are_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
