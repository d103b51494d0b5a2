#include "glibc/lists.h"

#include <heapcore/util/work.h>

static uint64_t user_of(const struct hc_glibc *glibc, const struct hc_list *list, uint64_t link)
{
	return link && !list->is_cache ? hc_chunk_user(glibc, link) : link;
}

struct hc_list hc_list_begin(const struct hc_glibc *glibc, uint64_t head_at, bool is_cache,
			     uint64_t chunk_size, hc_faults *faults)
{
	struct hc_list list = {.head_at = head_at,
			       .is_cache = is_cache,
			       .chunk_size = chunk_size,
			       .faults = faults};

	list.next = user_of(glibc, &list, hc_mem_peek(glibc->mem, head_at));
	return list;
}

uint64_t hc_list_decode(const struct hc_glibc *glibc, uint64_t user, uint64_t stored)
{
	return glibc->is_safe_linked ? stored ^ user >> 12 : stored;
}

void hc_lists_detect_encoding(struct hc_glibc *glibc, const hc_lists *lists)
{
	long votes[2] = {0};

	HC_EACH(list, lists) {
		for (int encoded = 0; encoded < 2 && list->next; encoded++) {
			glibc->is_safe_linked = encoded;
			uint64_t link = hc_list_decode(glibc, list->next,
						       hc_mem_peek(glibc->mem, list->next));
			votes[encoded] +=
				!link || hc_heap_find_start(glibc->heap,
							    user_of(glibc, list, link)) != HC_NO_ID;
		}
	}
	glibc->is_safe_linked =
		votes[1] > votes[0] || (votes[1] == votes[0] && !glibc->layout->is_old);
}

static const char *list_name(const struct hc_list *list)
{
	return list->is_cache ? "a thread's cache" : "a fast bin";
}

static void blame_last_link(const struct hc_glibc *glibc, const struct hc_list *list)
{
	uint64_t field = list->last ? list->last : list->head_at;
	struct hc_range bytes = {field, field + glibc->word};

	if (list->last)
		hc_fault_add(list->faults, HC_DAMAGE_WRITE_AFTER_FREE, bytes, list->last,
			     "the free chunk at 0x%" PRIx64
			     " was written to: its link in %s reads 0x%" PRIx64,
			     list->last, list_name(list), hc_mem_peek(glibc->mem, field));
	else
		hc_fault_add(list->faults, HC_DAMAGE_WRITE_AFTER_FREE, bytes, 0,
			     "%s starts at 0x%" PRIx64
			     ", which is no chunk: most likely a free chunk of "
			     "%" PRIu64
			     " bytes was written to, and has since been handed out again",
			     list_name(list), list->next,
			     list->chunk_size - HC_MIN(list->chunk_size, glibc->word));
}

// The link leads to a header that the walk saw otherwise, or jumped over.
static void blame_size(const struct hc_glibc *glibc, const struct hc_list *list, hc_id id)
{
	struct hc_allocation victim = hc_heap_get(glibc->heap, id);
	uint64_t field = victim.address - glibc->word;
	uint64_t culprit =
		id > victim.region->first_id ? hc_heap_get(glibc->heap, id - 1).address : 0;

	hc_fault_add(list->faults, HC_DAMAGE_OVERFLOW, (struct hc_range){field, victim.address},
		     culprit,
		     "the size of the chunk at 0x%" PRIx64 " reads 0x%" PRIx64
		     ", which does not fit the "
		     "chunk at 0x%" PRIx64 " in %s",
		     victim.address, hc_mem_peek(glibc->mem, field), list->next, list_name(list));
}

static void diagnose(const struct hc_glibc *glibc, const struct hc_list *list)
{
	const struct hc_heap *heap = glibc->heap;
	hc_id id = hc_heap_find(heap, list->next);
	uint64_t size = hc_chunk_size(hc_mem_peek(glibc->mem, list->next - glibc->word));
	bool is_start = hc_heap_find_start(heap, list->next) != HC_NO_ID;
	bool was_chunk =
		list->next % glibc->alignment == 0 && (is_start || size == list->chunk_size);

	if (HC_RANGE_FIND(&heap->lost, list->next) ||
	    (id != HC_NO_ID && !hc_mem_view(glibc->mem, list->next, glibc->word)))
		return;
	if (was_chunk && hc_heap_is_free(heap, id))
		hc_fault_add(list->faults, HC_DAMAGE_DOUBLE_FREE,
			     (struct hc_range){list->next, list->next + glibc->word}, list->next,
			     "the chunk at 0x%" PRIx64
			     " was freed twice: %s holds it, though it is free already",
			     list->next, list_name(list));
	else if (was_chunk && hc_heap_is_used(heap, id) &&
		 (glibc->is_safe_linked || !list->last || !is_start))
		blame_size(glibc, list, id);
	else
		blame_last_link(glibc, list);
}

static void step(struct hc_glibc *glibc, struct hc_list *list)
{
	struct hc_heap *heap = glibc->heap;
	uint64_t word = glibc->word;
	hc_id id = hc_heap_find_start(heap, list->next);
	const uint8_t *bytes =
		id == HC_NO_ID ? NULL : hc_mem_view(glibc->mem, list->next - word, 2 * word);

	if (!bytes ||
	    (list->chunk_size && hc_chunk_size(hc_load(bytes, word)) != list->chunk_size) ||
	    !hc_bit_clear_shared(heap->used, id)) {
		diagnose(glibc, list);
		list->is_broken = true;
		list->next = 0;
		return;
	}
	hc_bit_set_shared(heap->free, id);
	hc_bit_set_shared(list->is_cache ? heap->thread_cached : heap->unmerged, id);
	list->length++;
	list->last = list->next;
	list->next = user_of(glibc, list,
			     hc_list_decode(glibc, list->last, hc_load(bytes + word, word)));

	const struct hc_region *region = hc_heap_region(heap, list->next);
	if (region && region->cells && region->bytes) {
		__builtin_prefetch(region->bytes + (list->next - region->range.start) - word);
		__builtin_prefetch(hc_region_cell(region, list->next));
	}
}

// A step of each list in turn, so that their waits for memory overlap.
void hc_lists_walk(struct hc_glibc *glibc, struct hc_list *lists, size_t count)
{
	for (bool any = true; any && !hc_cancelled();) {
		any = false;
		for (struct hc_list *list = lists; list < lists + count; list++) {
			any |= list->next != 0;
			if (list->next)
				step(glibc, list);
		}
	}
}
