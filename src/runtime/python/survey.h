// Tells which blocks are objects, and which are their buffers.
#pragma once

#include "runtime/python/state.h"

// Fills in the tables by id, frees what is dead, and sets the bits of all that it knows.
void hc_python_survey(struct hc_python *python, struct hc_heap *heap, uint64_t *known);
