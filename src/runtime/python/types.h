// The table of all types, static and made at run time.
#pragma once

#include "runtime/python/state.h"

// Fills in `types`, `type_numbers` and `members`.
void hc_python_list_types(struct hc_python *python);
