// Finds the interpreter's tables among its variables, and by them tells whether a layout is right.
#pragma once

#include "runtime/ruby/state.h"

// For the `layout` and `pages` that are set. True where all of it checks out.
bool hc_ruby_find_interpreter(struct hc_ruby *ruby, const struct hc_module *module);
