#include "support/unit.h"

#include <heapcore/symbols/demangle.h>
#include <heapcore/util/text.h>

#include <string.h>

static void assert_gives(char *result, const char *expected)
{
	assert_string_equal(result, expected);
	free(result);
}

TEST(symbols_lose_what_only_the_linker_needs)
{
	assert_gives(hc_demangle("_ZN4shop7g_cacheB5cxx11E"), "shop::g_cache");
	assert_gives(hc_demangle("_ZN4shop6handleElb.isra.0"), "shop::handle");
	assert_gives(hc_demangle("_ZN8csv_rows4main17h0123456789abcdefE.llvm.42"),
		     "csv_rows::main");
	assert_gives(hc_demangle("_ZN3std2io5stdio6STDOUT17h0123456789abcdefE"),
		     "std::io::stdio::STDOUT");
	assert_gives(hc_demangle("stdout@GLIBC_2.2.5"), "stdout");
	assert_gives(hc_demangle("counter.0"), "counter");
	assert_gives(hc_demangle("runtime.main"), "runtime.main");
	assert_gives(hc_demangle("_Znonsense"), "_Znonsense");
	assert_gives(hc_demangle_type("*N4shop4PageE"), "shop::Page");
}

TEST(default_arguments_go_and_others_stay)
{
	static const char *const cases[][2] = {
		{"std::vector<long int, std::allocator<long int> >", "std::vector<long>"},
		{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
		 "std::string"},
		{"std::set<int, Order, std::allocator<int> >", "std::set<int, Order>"},
		{"std::set<int, std::less<int>, Pool<int> >",
		 "std::set<int, std::less<int>, Pool<int>>"},
		{"Box<std::allocator<long interval> >", "Box<std::allocator<long interval>>"},
		{">>,)<", ">>, )<"},
	};

	for (size_t i = 0; i < HC_LENGTH(cases); i++)
		assert_gives(hc_simplify_name(cases[i][0], HC_LANGUAGE_CXX), cases[i][1]);
	assert_gives(hc_simplify_name("alloc::vec::Vec<my::alloc::Thing, alloc::alloc::Global>",
				      HC_LANGUAGE_RUST),
		     "Vec<my::alloc::Thing>");
}

TEST(a_name_that_doubles_at_each_step_stays_as_it_is)
{
	HC_AUTO_TEXT mangled = {0};

	hc_text_add(&mangled, "1AI1BIiiE");
	for (int step = 1; step < 35; step++) {
		char last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[step];
		hc_text_printf(&mangled, "S0_IS%c_S%c_E", last, last);
	}
	hc_text_add(&mangled, "E");
	assert_gives(hc_demangle_type(mangled.chars), mangled.chars);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_lose_what_only_the_linker_needs),
		cmocka_unit_test(default_arguments_go_and_others_stay),
		cmocka_unit_test(a_name_that_doubles_at_each_step_stays_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
