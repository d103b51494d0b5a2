// The steps that build a heap.
#pragma once

#include <heapcore/heap/allocator.h>

// Gives ids to the regions, which are sorted and disjoint. Keeps what it has worked out for a
// region before, which a `count` other than 0 shows.
struct hc_error *hc_heap_number(struct hc_heap *heap);
// New bitmaps, in which no id is used or free.
void hc_heap_clear_states(struct hc_heap *heap);
// Takes in the last allocator's own index. Adds to `*dropped` the regions that found no place.
struct hc_error *hc_heap_join(struct hc_heap *heap, size_t *dropped);
// Adds a gap unless one of the heap's allocators serves malloc.
void hc_heap_check_server(const struct hc_heap *heap, const struct hc_process *process,
			  struct hc_caveats *caveats);
// Fills `heap->hidden_leaks`.
void hc_heap_find_layers(struct hc_heap *heap, const struct hc_core *core);
