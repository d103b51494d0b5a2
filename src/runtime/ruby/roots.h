// The script's variables as roots: constants, globals, and those of threads and their frames.
#pragma once

#include "runtime/ruby/state.h"

// Also sets `named_modules`. `kept` are further objects that the interpreter holds.
void hc_ruby_add_roots(struct hc_ruby *ruby, struct hc_heap *heap, const hc_u64s *kept);
