// The references that an object or a buffer holds, and what each is called.
#pragma once

#include "runtime/python/state.h"

void hc_python_references(const void *state, const struct hc_allocation *block,
			  hc_precise_references *out);

struct hc_script_step hc_python_step(const void *state, const struct hc_allocation *block,
				     uint64_t slot);
void hc_python_write_name(const void *state, struct hc_binaries *binaries, uint64_t number,
			  struct hc_text *out);
