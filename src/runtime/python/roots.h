// The script's variables as roots: the globals of modules, and the locals of running frames.
#pragma once

#include "runtime/python/state.h"

// Claims the memory whose words would otherwise be taken for roots: the interpreters' lists
// that own nothing, and the threads' chunks of frames.
void hc_python_claim_state(struct hc_python *python, const struct hc_heap *earlier);
void hc_python_add_roots(struct hc_python *python, struct hc_heap *heap);
