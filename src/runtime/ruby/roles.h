// What the blocks of malloc's are to Ruby, and so which of their words count.
#pragma once

#include "runtime/ruby/state.h"

// Of two roles that a damaged core gives one block, the later wins.
enum hc_ruby_role {
	HC_ROLE_NONE,
	HC_ROLE_TEXT,
	HC_ROLE_DIGITS,
	HC_ROLE_ARRAY_ITEMS,
	HC_ROLE_STRUCT_MEMBERS,
	HC_ROLE_HASH_TABLE,
	HC_ROLE_VARIABLES,
	HC_ROLE_CLASS_FIELDS,
	HC_ROLE_METHOD_TABLE,
	HC_ROLE_CONSTANT_TABLE,
	HC_ROLE_METHOD_DEFINITION,
	HC_ROLE_ISEQ_BODY,
	HC_ROLE_ISEQ_CODE,
	HC_ROLE_ISEQ_LINES,
	HC_ROLE_ISEQ_CACHES,
	HC_ROLE_ISEQ_CALLS,
	HC_ROLE_ISEQ_TABLES,
	HC_ROLE_CAPTURED,
	HC_ROLE_KEYWORDS, // never stored: see own_leaks.h
	HC_ROLE_REGEXP,
	HC_ROLE_IO,
	HC_ROLE_MATCH,
	HC_ROLE_STACK,
	HC_ROLE_WEAK_ROWS,
	HC_ROLE_WEAK_TABLE,
	HC_ROLE_SUBCLASS_LINK,
	HC_ROLE_GLOBAL,
	HC_ROLE_COLLECTOR,
	HC_ROLE_PAGE_DESCRIPTOR,
	HC_ROLE_VM,
	HC_ROLE_DATA, // and up: one for each of `data_kinds`
};

enum hc_ruby_scan {
	HC_RUBY_SCAN_ALL,	  // as any block of malloc's
	HC_RUBY_SCAN_NOTHING,	  // its owner answers for what it holds
	HC_RUBY_SCAN_BLOCKS,	  // it keeps other blocks of malloc's, but no object
	HC_RUBY_SCAN_ENVIRONMENT, // a pointer into it keeps its owner
};

struct hc_ruby_role_facts {
	const char *name;
	enum hc_script_class_kind kind;
	enum hc_ruby_scan scan;
};
const struct hc_ruby_role_facts *hc_ruby_role_facts(unsigned role);

// The used block of malloc's that starts there.
bool hc_ruby_block_at(const struct hc_ruby *ruby, uint64_t address, struct hc_allocation *out);
// Does nothing unless such a block starts there. Threads may call it at once.
void hc_ruby_give_role(const struct hc_ruby *ruby, uint64_t address, unsigned role);
