// Some allocators hand out a block with their free list's link still in its first word.
#pragma once

#include <heapcore/analysis/analysis.h>

// Appends the slots of such links, where nothing else keeps their target alive.
void hc_find_leftover_links(const struct hc_roots *roots, hc_u64s *slots);
