// Reads tcmalloc from the core alone: no symbol or version number is needed.
#pragma once

#include <heapcore/heap/allocator.h>

extern const struct hc_allocator_ops hc_allocator_tcmalloc; // that of gperftools
extern const struct hc_allocator_ops hc_allocator_google_tcmalloc;
