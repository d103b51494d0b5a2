// What libstdc++ keeps for itself.
#pragma once

#include <heapcore/graph/roots.h>

// True where the process has the library, shared or linked in; or libc++, which has some of its
// layouts.
bool hc_libstdcxx_is_present(const struct hc_roots *roots);
// True where it has libc++, or a C++ runtime linked in that shows no sign of being libstdc++.
bool hc_libcxx_is_present(const struct hc_roots *roots);
// True where a global's word leads to the reserve for throwing when memory has run out.
bool hc_libstdcxx_exception_pool(const struct hc_heap *heap, uint64_t slot, uint64_t value,
				 struct hc_allocation *pool);
