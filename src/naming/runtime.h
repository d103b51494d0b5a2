// Blocks that glibc and libstdc++ allocate for themselves.
#pragma once

#include "naming/passes.h"

// True where the process has libstdc++, shared or linked in.
bool hc_runtime_has_cxx(const struct hc_roots *roots);
void hc_runtime_label(struct hc_naming *types);

// True for the first word of a FILE.
static inline bool hc_runtime_is_stream(uint64_t word)
{
	return (uint32_t)word >> 16 == 0xfbad;
}
// Labels the FILE at the address, if it is one, and its buffer.
void hc_runtime_label_stream(struct hc_naming *types, uint64_t address);
