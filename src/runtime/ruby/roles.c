#include "runtime/ruby/roles.h"

static const struct hc_ruby_role_facts facts[] = {
	[HC_ROLE_TEXT] = {"String text", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_DIGITS] = {"Integer digits", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ARRAY_ITEMS] = {"Array items", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_STRUCT_MEMBERS] = {"Struct members", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_HASH_TABLE] = {"Hash table", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_VARIABLES] = {"instance variables", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_CLASS_FIELDS] = {"class record", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_METHOD_TABLE] = {"method table", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_CONSTANT_TABLE] = {"constant table", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_METHOD_DEFINITION] = {"method definition", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_BODY] = {"iseq body", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_CODE] = {"iseq bytecode", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_LINES] = {"iseq line table", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_CACHES] = {"iseq inline caches", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_CALLS] = {"iseq call data", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_ISEQ_TABLES] = {"iseq tables", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_CAPTURED] = {"captured variables", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_ENVIRONMENT},
	[HC_ROLE_KEYWORDS] = {"iseq keywords", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_ALL},
	[HC_ROLE_REGEXP] = {"Regexp program", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_IO] = {"IO data", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_ALL},
	[HC_ROLE_MATCH] = {"MatchData data", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_STACK] = {"stack of Ruby frames", HC_SCRIPT_STATE, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_WEAK_ROWS] = {"weak table of Ruby's", HC_SCRIPT_STATE, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_WEAK_TABLE] = {"weak table of Ruby's", HC_SCRIPT_STATE, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_SUBCLASS_LINK] = {"subclass list", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_GLOBAL] = {"global variable", HC_SCRIPT_STATE, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_COLLECTOR] = {"state of Ruby's collector", HC_SCRIPT_STATE, HC_RUBY_SCAN_BLOCKS},
	[HC_ROLE_PAGE_DESCRIPTOR] = {"heap page descriptor", HC_SCRIPT_STATE, HC_RUBY_SCAN_NOTHING},
	[HC_ROLE_VM] = {"Ruby VM", HC_SCRIPT_STATE, HC_RUBY_SCAN_ALL},
	[HC_ROLE_DATA] = {"data", HC_SCRIPT_BUFFER, HC_RUBY_SCAN_ALL},
};

const struct hc_ruby_role_facts *hc_ruby_role_facts(unsigned role)
{
	return &facts[HC_MIN(role, HC_ROLE_DATA)];
}

bool hc_ruby_block_at(const struct hc_ruby *ruby, uint64_t address, struct hc_allocation *out)
{
	return hc_heap_used_at(ruby->heap, address, out) && !hc_ruby_is_slot(ruby, out);
}

void hc_ruby_give_role(const struct hc_ruby *ruby, uint64_t address, unsigned role)
{
	struct hc_allocation block;

	if (!hc_ruby_block_at(ruby, address, &block))
		return;
	uint16_t *place = &ruby->roles[block.id], seen = 0;
	while (seen < role && !__atomic_compare_exchange_n(place, &seen, role, false,
							   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}
