// What Ruby itself loses, in every process. No script or extension can mend that.
#pragma once

#include "runtime/ruby/state.h"

// Up to 3.2, Ruby frees compiled code without the keywords of its calls, and its built-in methods
// without those of their parameters. True for a block that has the contents of either list.
bool hc_ruby_is_keyword_list(const struct hc_ruby *ruby, const struct hc_allocation *block);
