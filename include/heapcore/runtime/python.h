// CPython 3.8 to 3.14, on 64-bit processors. It comes after the allocator that serves malloc.
#pragma once

#include <heapcore/runtime/runtime.h>

extern const struct hc_allocator_ops hc_allocator_python;
