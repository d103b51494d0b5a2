// The graph of Ruby's objects and their buffers. See `mark_precise` and `references` in
// heap/allocator.h, and `step` in runtime/runtime.h.
#pragma once

#include "runtime/ruby/state.h"

void hc_ruby_mark_precise(void *state, struct hc_heap *heap, uint64_t *ids);
void hc_ruby_references(const void *state, const struct hc_allocation *allocation,
			hc_precise_references *out);
struct hc_script_step hc_ruby_step(const void *state, const struct hc_allocation *allocation,
				   uint64_t slot);
