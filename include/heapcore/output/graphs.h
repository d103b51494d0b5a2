// Names in the formats that other tools draw.
#pragma once

#include <heapcore/output/out.h>

// One frame of a folded stack.
void hc_folded_frame(struct hc_out *out, const char *name);
// A quoted Graphviz label, with a line for each text that is neither NULL nor empty.
void hc_dot_label(struct hc_out *out, const char *const *lines, size_t count);
