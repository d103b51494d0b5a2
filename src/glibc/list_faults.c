// Why the walk of a singly linked list could not go on.
#include "glibc/chain.h"
#include "glibc/lists.h"

static const char *list_name(const struct hc_list *list)
{
	return list->is_cache ? "a thread's cache" : "a fast bin";
}

void hc_list_blame_link(const struct hc_glibc *glibc, const struct hc_list *list, uint64_t user)
{
	hc_fault_add(list->faults, HC_DAMAGE_WRITE_AFTER_FREE,
		     (struct hc_range){user, user + glibc->word}, user,
		     "the free chunk at 0x%" PRIx64
		     " was written to: its link in %s reads 0x%" PRIx64,
		     user, list_name(list), hc_mem_peek(glibc->mem, user));
}

static void blame_twice(const struct hc_glibc *glibc, const struct hc_list *list, uint64_t user)
{
	hc_fault_add(list->faults, HC_DAMAGE_DOUBLE_FREE,
		     (struct hc_range){user, user + glibc->word}, user,
		     "the chunk at 0x%" PRIx64
		     " was freed twice: %s holds it, though it is free already",
		     user, list_name(list));
}

// Handing out a chunk copies its link to the head, decoded with the chunk's own page. Where the
// link was one byte repeated, that gives the page away, and it may hold only one such chunk.
static uint64_t find_handed_out(const struct hc_glibc *glibc, const struct hc_list *list)
{
	const struct hc_heap *heap = glibc->heap;
	uint64_t head = hc_mem_peek(glibc->mem, list->head_at), bits = 8 * glibc->word;
	uint64_t written = (head >> (bits - 8)) * ((UINT64_MAX >> (64 - bits)) / 0xff);
	uint64_t page = (head ^ written) << 12, found = 0;

	for (uint64_t at = 0; at < HC_PAGE && glibc->is_safe_linked; at += glibc->alignment) {
		hc_id id = hc_heap_find_start(heap, page + at);
		if (id == HC_NO_ID || hc_heap_get(heap, id).size + glibc->word != list->chunk_size)
			continue;
		if (found)
			return 0;
		found = page + at;
	}
	return found;
}

static void blame_head(const struct hc_glibc *glibc, const struct hc_list *list)
{
	hc_fault_add(list->faults, HC_DAMAGE_WRITE_AFTER_FREE,
		     (struct hc_range){list->head_at, list->head_at + glibc->word},
		     find_handed_out(glibc, list),
		     "%s starts at 0x%" PRIx64
		     ", which is no free chunk: most likely one of %" PRIu64
		     " bytes was written to, and has since been handed out again",
		     list_name(list), list->next,
		     list->chunk_size - HC_MIN(list->chunk_size, glibc->word));
}

// True where headers lead from the list's next chunk to the end of the allocation around it.
static bool is_swallowed(const struct hc_glibc *glibc, const struct hc_list *list,
			 const struct hc_allocation *around)
{
	uint64_t user = list->next, end = around->address + around->size + glibc->word;

	for (unsigned steps = 0; user < end && steps < HC_STEPS_AFTER_GAP; steps++)
		user += hc_chunk_size(hc_mem_peek(glibc->mem, user - glibc->word));
	return user == end;
}

void hc_list_blame(const struct hc_glibc *glibc, const struct hc_list *list)
{
	const struct hc_heap *heap = glibc->heap;
	uint64_t next = list->next,
		 size = hc_chunk_size(hc_mem_peek(glibc->mem, next - glibc->word));
	hc_id id = hc_heap_find(heap, next);
	bool is_start = hc_heap_find_start(heap, next) != HC_NO_ID;
	bool fits = next % glibc->alignment == 0 && size && size == list->chunk_size;
	// A link that is not encoded is as easily a pointer of the program's.
	bool is_from_malloc = glibc->is_safe_linked || !list->last;

	if (!next || HC_RANGE_FIND(&heap->lost, next) || HC_RANGE_FIND(&heap->lost, list->last) ||
	    (id != HC_NO_ID && !hc_mem_view(glibc->mem, next, glibc->word)))
		return;
	if (hc_heap_is_free(heap, id) && (fits || (is_start && is_from_malloc))) {
		blame_twice(glibc, list, next);
		return;
	}
	struct hc_allocation around =
		hc_heap_is_used(heap, id) ? hc_heap_get(heap, id) : (struct hc_allocation){0};
	if (around.region && around.region->cells &&
	    (is_start ? is_from_malloc : fits && is_swallowed(glibc, list, &around)))
		hc_fault_add_size(glibc, list->faults, &around, next, list_name(list));
	else if (fits)
		hc_fault_add(list->faults, HC_DAMAGE_INVALID_FREE,
			     (struct hc_range){next, next + glibc->word}, around.address,
			     "free() got 0x%" PRIx64
			     ", which malloc did not hand out, and put it in %s",
			     next, list_name(list));
	else if (list->last)
		hc_list_blame_link(glibc, list, list->last);
	else
		blame_head(glibc, list);
}
