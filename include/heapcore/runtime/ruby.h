// The object heap of Ruby (CRuby 2.7 to 4.0, 64 bits). It comes after the allocators that serve
// malloc.
#pragma once

#include <heapcore/heap/allocator.h>

extern const struct hc_allocator_ops hc_allocator_ruby;
