// Names a function that has no symbol after the one that leads to it.
#pragma once

#include "analysis/origins/index.h"

// Whether other modules may call it.
bool hc_function_is_exported(const struct hc_module_code *code, uint32_t function);

// The nearest named caller or, with `only_used`, the nearest that another module asks for.
// NULL where there is none, or where
// there are many and nothing speaks for one. The name lasts as long as the binaries.
const char *hc_leader_of(struct hc_binaries *binaries, const struct hc_maker_module *module,
			 uint32_t function, bool only_used);
