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

// A member behind a broken header has no id, but its link may have survived.
static bool step_over_lost(const struct hc_glibc *glibc, struct hc_list *list)
{
	enum {
		MOST_LOST = 256
	};
	uint64_t stored;

	if (!HC_RANGE_FIND(&glibc->heap->lost, list->next) || list->lost_members++ > MOST_LOST ||
	    !hc_mem_word(glibc->mem, list->next, &stored))
		return false;
	list->length++;
	list->last = list->next;
	list->next = user_of(glibc, list, hc_list_decode(glibc, list->last, stored));
	list->region = hc_heap_region(glibc->heap, list->next);
	return list->next;
}

// False where the list ends, or is broken.
static bool step(struct hc_glibc *glibc, struct hc_list *list)
{
	const struct hc_region *region = list->region;
	uint64_t word = glibc->word, user = list->next;

	if (!region || !hc_region_starts_at(region, user))
		return step_over_lost(glibc, list);
	const uint8_t *bytes = region->bytes && user > region->range.start
				       ? region->bytes + (user - region->range.start) - word
				       : hc_mem_view(glibc->mem, user - word, 2 * word);
	if (!bytes || region->range.end - user < word ||
	    (list->chunk_size && hc_chunk_size(hc_load(bytes, word)) != list->chunk_size) ||
	    !hc_bit_clear_shared(glibc->heap->used, hc_region_id(region, user)))
		return step_over_lost(glibc, list);
	list->length++;
	list->last = user;
	user = list->next =
		user_of(glibc, list, hc_list_decode(glibc, user, hc_load(bytes + word, word)));
	if (!hc_range_has(region->range, user))
		region = list->region = hc_heap_region(glibc->heap, user);
	if (region && region->cells && region->bytes) {
		__builtin_prefetch(region->bytes + (user - region->range.start));
		__builtin_prefetch(region->bytes + (user - region->range.start) - word);
		__builtin_prefetch(hc_region_cell(region, user));
	}
	return user;
}

// A step of each list in turn, so that their waits for memory overlap.
void hc_lists_walk(struct hc_glibc *glibc, struct hc_list *lists, size_t count)
{
	enum {
		ROUNDS_BETWEEN_POLLS = 1024
	};
	HC_FREE_VEC HC_VEC(struct hc_list *) going = {0};

	for (struct hc_list *list = lists; list < lists + count; list++) {
		list->region = hc_heap_region(glibc->heap, list->next);
		if (list->next)
			HC_PUSH(&going, list);
	}
	for (size_t round = 0; going.count && (round % ROUNDS_BETWEEN_POLLS || !hc_cancelled());
	     round++) {
		size_t kept = 0;
		HC_EACH(list, &going)
			if (step(glibc, *list))
				going.items[kept++] = *list;
		going.count = kept;
	}
}
