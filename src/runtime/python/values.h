// The process's data, in short, for `describe` and `explain`.
#pragma once

#include "runtime/python/state.h"

void hc_python_write_value(const void *state, struct hc_binaries *binaries, uint64_t value,
			   struct hc_text *out);
void hc_python_describe(const void *state, struct hc_binaries *binaries,
			const struct hc_allocation *block, struct hc_script_description *out);
