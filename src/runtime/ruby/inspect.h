// Values, attributes and backtraces, much as Ruby shows them. See runtime/runtime.h.
#pragma once

#include "runtime/ruby/state.h"

void hc_ruby_write_value(const void *state, struct hc_binaries *binaries, uint64_t value,
			 struct hc_text *out);
bool hc_ruby_count_entries(const void *state, const struct hc_allocation *allocation,
			   uint64_t *out);
void hc_ruby_describe(const void *state, struct hc_binaries *binaries,
		      const struct hc_allocation *allocation, struct hc_script_description *out);
void hc_ruby_list_stacks(const void *state, struct hc_binaries *binaries, hc_script_stacks *out);
