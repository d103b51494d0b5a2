#include "support/unit.h"

#include <heapcore/output/json.h>
#include <heapcore/output/table.h>

#include <string.h>

static struct hc_out out;

static void assert_wrote(const char *expected)
{
	HC_FREE char *written = hc_strndup(out.buffer, out.used);

	assert_string_equal(written, expected);
	out.used = 0;
	out.needs_comma = false;
}

TEST(text_from_a_core_stays_text)
{
	hc_out_line(&out, "%s", "a\033[2J\n\xc2\x9b\xff\xe2\x80\xae caf\xc3\xa9");
	assert_wrote("a\\x1b[2J\\n\\xc2\\x9b\\xff\\xe2\\x80\\xae caf\xc3\xa9\n");
}

TEST(json_is_valid_whatever_the_bytes)
{
	hc_json_array(&out, NULL);
	hc_json_string(&out, NULL, "\"\\\n\xff\xed\xa0\x80</script>");
	hc_json_string(&out, NULL, NULL);
	hc_json_signed(&out, NULL, -5);
	hc_json_address(&out, NULL, 0xabc);
	hc_json_array_end(&out);
	assert_wrote("[\"\\\"\\\\\\u000a\\ufffd\\ufffd\\ufffd\\ufffd\\u003c/"
		     "script>\",null,-5,\"0xabc\"]");
}

TEST(columns_fit_their_cells)
{
	struct hc_table table = {.alignments = "rl"};

	hc_table_heading(&table, "N\tNAME");
	hc_table_cell(&table, "%d", 100);
	hc_table_cell(&table, "a\tb");
	hc_table_write(&table, &out);
	assert_wrote("  N  NAME\n100  a\\tb\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(text_from_a_core_stays_text),
					   cmocka_unit_test(json_is_valid_whatever_the_bytes),
					   cmocka_unit_test(columns_fit_their_cells)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
