// Compiled extensions describe each of their functions by a code object without instructions, and
// by a tuple of its variables' names. The message of an exception is a tuple too. They make these
// once, for static variables that the C compiler drops where nothing reads them. Such an object
// cannot be the cause of growth, and counts as immortal.
#pragma once

#include "runtime/python/state.h"

// Fills in `stub_names` and `static_strings`.
void hc_python_list_stubs(struct hc_python *python);
bool hc_python_is_stub(const struct hc_python *python, const struct hc_python_object *object);
