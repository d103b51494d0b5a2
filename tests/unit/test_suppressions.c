#include "support/unit.h"

#include <heapcore/gate/suppressions.h>

#define AUTO_RULES __attribute__((cleanup(hc_rules_deinit))) hc_rules

// As if the allocator rounded requests up by at most 15 bytes.
static bool matches(const char *line, const char *name, uint64_t usable)
{
	AUTO_RULES rules = {0};

	assert_ok(hc_rules_add(line, "here", &rules));
	assert_int_equal(rules.count, 1);
	return rules.count && hc_rule_matches_name(rules.items, name) &&
	       hc_rule_matches_size(rules.items, (struct hc_range){usable - 15, usable + 1});
}

TEST(patterns_are_leak_sanitizers)
{
	assert_true(matches("leak:Timer", "shop::RetryTimer", 24));
	assert_false(matches("leak:timer", "shop::RetryTimer", 24));
	assert_true(matches("leak:^shop::*Timer$", "shop::RetryTimer", 24));
	assert_false(matches("leak:^Retry", "shop::RetryTimer", 24));
	assert_false(matches("leak:Retry$", "shop::RetryTimer", 24));
	assert_true(matches("leak:a*b$", "a b b", 24));
	assert_false(matches("leak:^ab*b$", "ab", 24));
	assert_false(matches("leak:^ab$", "abab", 24));
	assert_true(matches("leak:*", "", 24));
	assert_false(matches("leak:x", "", 24));
}

TEST(names_keep_their_punctuation)
{
	assert_true(matches("leak:operator new # why", "operator new(unsigned long)", 24));
	assert_true(matches("leak:{lambda()#1}", "main::{lambda()#1}", 24));
	assert_true(matches("leak:Page& operator=(", "Page& operator=(Page)", 24));
	assert_true(matches("leak:dyn Future<A, Output = u8>", "dyn Future<A, Output = u8>", 24));
	assert_true(matches(" \tLeak : \xc2\xa0Page\t size = 24  MAX=2 ", "Page", 24));
}

TEST(sizes_allow_for_rounding)
{
	assert_true(matches("leak:* size=89", "", 104));
	assert_true(matches("leak:* size=104", "", 104));
	assert_false(matches("leak:* size=88", "", 104));
	assert_false(matches("leak:* size=105", "", 104));
	assert_true(matches("leak:* size=1K-2K", "", 2056));
}

TEST(bad_lines_say_what_is_wrong)
{
	static const char *const cases[][2] = {
		{"Page", "here: 'Page' is no rule"},
		{"race:Page", "is no rule"},
		{"leak:", "pattern is missing"},
		{"leak:size=24", "pattern is missing"},
		{"leak: max=2", "pattern is missing"},
		{"leak:* size=big", "cannot read 'size=big'"},
		{"leak:* size=9-3", "cannot read 'size=9-3'"},
		{"leak:* max=", "cannot read 'max='"},
		{"leak:* count=3", "no setting 'count='"},
		{"leak:* size<=3", "no setting 'size<='"},
		{"leak:* max=1 max=2", "twice"},
	};
	AUTO_RULES rules = {0};

	for (size_t i = 0; i < HC_LENGTH(cases); i++)
		assert_fails_with(hc_rules_add(cases[i][0], "here", &rules), cases[i][1]);
	assert_int_equal(rules.count, 0);
}

TEST(suggested_pattern_matches_its_name)
{
	static const char *const names[] = {"Page", "a #b", "f size=3", "x\n\ty", "char*", "a  b$"};

	for (size_t i = 0; i < HC_LENGTH(names); i++) {
		HC_FREE char *pattern = hc_rule_pattern_for(names[i]);
		HC_FREE char *line = hc_format("leak:%s", pattern);
		assert_true(matches(line, names[i], 24));
		assert_false(matches(line, "PagePage", 24));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_are_leak_sanitizers),
		cmocka_unit_test(names_keep_their_punctuation),
		cmocka_unit_test(sizes_allow_for_rounding),
		cmocka_unit_test(bad_lines_say_what_is_wrong),
		cmocka_unit_test(suggested_pattern_matches_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
