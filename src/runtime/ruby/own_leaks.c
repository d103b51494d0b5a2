#include "runtime/ruby/own_leaks.h"

#include "runtime/ruby/objects.h"

enum {
	MOST_KEYWORDS = 255,
	BUILT_IN_SERIALS = 4096,
};

// count (32 bits) | that many Symbols
static bool lists_symbols(const struct hc_ruby *ruby, const struct hc_allocation *block)
{
	uint64_t count = (uint32_t)hc_allocation_word(ruby->heap, block, 0);

	if (!count || count > MOST_KEYWORDS || 8 + 8 * count > block->size)
		return false;
	for (uint64_t i = 1; i <= count; i++)
		if (!hc_ruby_symbol_name(ruby, hc_allocation_word(ruby->heap, block, 8 * i)))
			return false;
	return hc_range_has(hc_heap_requests_for(ruby->heap, block), 8 + 8 * count);
}

// Only those with one keyword have been seen. An ID is a small number, so this asks for much: that
// of a local variable, named as Ruby starts, in the smallest of blocks, with nothing after it.
static bool lists_one_id(const struct hc_ruby *ruby, const struct hc_allocation *block)
{
	const uint64_t is_local_variable = 1;
	uint64_t id = hc_allocation_word(ruby->heap, block, 0);

	if (id % 16 != is_local_variable || id < 256 || id >> 4 >= BUILT_IN_SERIALS ||
	    hc_allocation_word(ruby->heap, block, 8) ||
	    !hc_range_has(hc_heap_requests_for(ruby->heap, block), 8))
		return false;
	struct hc_ruby_string name = hc_ruby_string(ruby, hc_ruby_name(ruby, id >> 4));
	return name.chars && name.length && *name.chars >= 'a' && *name.chars <= 'z';
}

bool hc_ruby_is_keyword_list(const struct hc_ruby *ruby, const struct hc_allocation *block)
{
	return hc_ruby_is_since(ruby, 30) && !hc_ruby_is_since(ruby, 33) &&
	       (lists_symbols(ruby, block) || lists_one_id(ruby, block));
}
