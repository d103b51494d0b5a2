// Blocks that glibc and libstdc++ allocate for themselves.
#pragma once

#include <heapcore/naming/naming.h>

// Those that globals and threads lead to.
void hc_name_runtime_blocks(struct hc_naming *naming);

// True for the first word of a FILE.
static inline bool hc_starts_stream(uint64_t word)
{
	return (uint32_t)word >> 16 == 0xfbad;
}
// Labels the FILE at the address, if it is one, and its buffer.
void hc_name_stream(struct hc_naming *naming, uint64_t address);
