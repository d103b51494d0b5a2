// glibc's malloc, 2.12 to 2.43. Its layout is inferred from the core and checked against malloc's
// own totals; no symbol, binary or version number is used.
#pragma once

#include <heapcore/heap/builder.h>

extern const struct hc_allocator_ops hc_allocator_glibc;
