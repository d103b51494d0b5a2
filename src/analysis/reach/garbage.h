// What a runtime will free by itself, among the blocks that no root reaches.
#pragma once

#include <heapcore/graph/mark.h>

// Makes that garbage, and what the runtime keeps for ever, anchored: in `marks`, and by new roots
// for all later work. Returns the bitmap of the garbage, or NULL with nothing changed if cancelled.
uint64_t *hc_anchor_garbage(struct hc_roots *roots, struct hc_marks *marks);
