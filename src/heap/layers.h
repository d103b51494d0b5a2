// Layers above malloc that link all their blocks together, so that a lost one stays reachable.
#pragma once

#include <heapcore/core/core.h>
#include <heapcore/heap/heap.h>

// Fills `heap->hidden_leaks`.
void hc_heap_find_layers(struct hc_heap *heap, const struct hc_core *core);
