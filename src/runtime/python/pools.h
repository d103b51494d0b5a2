// pymalloc, which cuts arenas into pools, and each pool into blocks of one size. The free-threaded
// build has mimalloc instead, which is read as an allocator of its own.
#pragma once

#include "runtime/python/state.h"

// Fills in `pools` and `arenas`, in address order, with what it finds in `unclaimed`.
void hc_python_find_pools(struct hc_python *python, const hc_ranges *unclaimed);

// Checks the pools, and adds the sound ones to its own index. The others stay roots.
void hc_python_add_pools(struct hc_python *python);
void hc_python_mark_free_blocks(struct hc_python *python);
