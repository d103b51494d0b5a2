// CPython's own allocators. Both cut pages into blocks of one size: pymalloc calls them pools, and
// the free-threaded build uses a mimalloc of its own.
#pragma once

#include "runtime/python/state.h"

// Each adds to `pages` and `arenas` what it finds in `unclaimed`.
void hc_python_find_pools(struct hc_python *python, const hc_ranges *unclaimed);
void hc_python_find_segments(struct hc_python *python, const hc_ranges *unclaimed);

// Checks the pages, and adds the sound ones to its own index. The others stay roots.
void hc_python_add_pages(struct hc_python *python);
void hc_python_mark_free_blocks(struct hc_python *python);
