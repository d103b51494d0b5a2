// Finds a running CPython without symbols, and tells its release.
#pragma once

#include "runtime/python/state.h"

// The part of a module's variables where static types can lie.
struct hc_range hc_python_static_data(const struct hc_core *core, const struct hc_module *module);

// Fills in the layout, the interpreters and their threads. False where there is no CPython, where
// it has not started or has shut down, and, with a note, where its layout is not known.
bool hc_python_discover(struct hc_python *python);
