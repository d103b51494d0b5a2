// Names a function that has no symbol after the one that leads to it.
#pragma once

#include "analysis/origins/index.h"

// Whether other modules may call it.
bool hc_function_is_exported(const struct hc_module_code *code, uint32_t function);

enum {
	HC_MOST_LEADERS = 4
};

// Names last as long as the binaries.
struct hc_leaders {
	unsigned count; // 0 where there are none, or too many
	bool are_too_many;
	const char *names[HC_MOST_LEADERS]; // the likeliest first
};

// The named functions that lead to this one and are likeliest to have run. With `only_used`, only
// those count that another module asks for.
struct hc_leaders hc_leaders_of(struct hc_binaries *binaries, const struct hc_maker_module *module,
				uint32_t function, bool only_used);
