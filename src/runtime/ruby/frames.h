// Threads, fibers, their frames, and the instruction sequences that those run.
//
// A context's stack holds values from its start upward, and frames from its end downward:
//
//   values ... | stale | innermost frame | ... | outermost frame
//   frame:       pc | end of values | iseq | self | ep | block
//   around ep:   local variables | method | outer ep, or block | flags (at ep) | [environment]
//
// Once a block captures them, a frame's variables move to an environment, and ep follows.
#pragma once

#include "runtime/ruby/objects.h"

// The current context of what may be a thread's structure; 0 where it is none.
uint64_t hc_ruby_thread_context(const struct hc_ruby *ruby, uint64_t thread);
// The context of what may be a fiber's structure; 0 where it is none.
uint64_t hc_ruby_fiber_context(const struct hc_ruby *ruby, uint64_t fiber);
// Sets `threads`, `ended_threads` and `contexts`.
void hc_ruby_find_threads(struct hc_ruby *ruby);

// All zeros where the context has ended, or does not check out.
struct hc_ruby_stack {
	struct hc_range whole, values, frames;
};
struct hc_ruby_stack hc_ruby_stack(const struct hc_ruby *ruby, uint64_t context);

struct hc_ruby_frame {
	uint64_t address, pc, iseq, self, ep; // `iseq` is 0 in a method written in C
};
// Innermost first; false past the last.
bool hc_ruby_frame(const struct hc_ruby *ruby, const struct hc_ruby_stack *stack, size_t index,
		   struct hc_ruby_frame *out);
// The String with the name of the frame's method or block, or 0.
uint64_t hc_ruby_frame_label(const struct hc_ruby *ruby, const struct hc_ruby_frame *frame);

struct hc_ruby_locals {
	struct hc_ruby_rows values, ids;
};
struct hc_ruby_locals hc_ruby_locals(const struct hc_ruby *ruby, uint64_t iseq, uint64_t ep);
// The String with its name, or 0.
uint64_t hc_ruby_local_name(const struct hc_ruby *ruby, const struct hc_ruby_locals *locals,
			    uint64_t index);
// The environment that the variables at `ep` have moved to, or all zeros.
struct hc_ruby_object hc_ruby_environment(const struct hc_ruby *ruby, uint64_t ep);
// The ep of the scope around a block, or 0.
uint64_t hc_ruby_outer_ep(const struct hc_ruby *ruby, uint64_t ep);

// 0 for what is no instruction sequence.
uint64_t hc_ruby_iseq_body(const struct hc_ruby *ruby, uint64_t iseq);
// The String with its source file, or 0.
uint64_t hc_ruby_iseq_file(const struct hc_ruby *ruby, uint64_t iseq);
// 0 where it is unknown.
unsigned hc_ruby_frame_line(const struct hc_ruby *ruby, const struct hc_ruby_frame *frame);
