// Two kinds of string have no evidence of their own beyond a zero byte:
//
// - An empty string of the old ABI is {0, size, 0} before anything, as is many an allocator's
//   header. It counts only in a process that has such strings with text in them.
// - A full string is {pointer, size, size}, as is many a buffer's descriptor. A string never lacks
//   its terminator, so where the same member of other blocks does, that member is no string.
#include "naming/weak_strings.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/work.h>

enum {
	WINDOW_IDS = 256,
	MOST_WINDOWS = 512,
	SMALLEST_BUFFER = 256,
	LARGEST_HOLDER = 1024,
	MOST_MEMBERS = 16
};

// Where large strings have their headers: at an offset in blocks of one size.
struct member {
	uint64_t holder_size, offset;
	bool has_room; // some string there is not full
	bool is_refuted;
};

struct review {
	const struct hc_heap *heap;
	struct hc_container_table *table;
	unsigned old_string, long_string; // the numbers of the patterns
	uint64_t old_with_text, old_empty;
	struct hc_map index_of;
	HC_VEC(struct member) members;
	HC_VEC(struct member) suspects;
	bool revokes_empty, revokes_full;
	uint64_t *revoked;
};

static unsigned pattern_named(const char *name)
{
	unsigned number = 1;

	while (hc_patterns[number].name && strcmp(hc_patterns[number].name, name) != 0)
		number++;
	return number;
}

static void visit_sample(struct review *review, void (*visit)(struct review *review, hc_id id))
{
	size_t count = review->heap->count, stride = HC_MAX(count / MOST_WINDOWS, WINDOW_IDS);

	for (size_t from = 0; from < count; from += stride)
		for (size_t id = from; id < HC_MIN(from + WINDOW_IDS, count); id++)
			if (hc_bit_test(review->heap->used, id))
				visit(review, id);
}

// An old string's first byte follows its length, capacity and count of sharers.
static bool has_old_text(const struct hc_heap *heap, const struct hc_allocation *block)
{
	return hc_block_word(heap, block, 0) && (uint8_t)hc_block_word(heap, block, 3);
}

// False unless the block is large, and its header lies in a small one.
static bool find_member(const struct review *review, const struct hc_allocation *block,
			struct member *out)
{
	const struct hc_heap *heap = review->heap;
	uint64_t header = hc_container_table_header(review->table, block->id);
	hc_id id = block->size >= SMALLEST_BUFFER ? hc_heap_find(heap, header) : HC_NO_ID;

	if (id == HC_NO_ID)
		return false;
	struct hc_allocation holder = hc_heap_get(heap, id);
	uint64_t offset = header - holder.address, word = heap->mem->word;
	*out = (struct member){holder.size, offset,
			       .has_room = hc_allocation_word(heap, &holder, offset + word) !=
					   hc_allocation_word(heap, &holder, offset + 2 * word)};
	return holder.size <= LARGEST_HOLDER;
}

static void count_string(struct review *review, hc_id id)
{
	unsigned pattern = hc_container_table_pattern(review->table, id);
	struct member member;

	if (pattern != review->old_string && pattern != review->long_string)
		return;
	struct hc_allocation block = hc_heap_get(review->heap, id);
	if (pattern == review->old_string) {
		++*(has_old_text(review->heap, &block) ? &review->old_with_text
						       : &review->old_empty);
	} else if (find_member(review, &block, &member)) {
		uint64_t *number =
			hc_map_at(&review->index_of, member.holder_size << 32 | member.offset);
		if (!*number) {
			HC_PUSH(&review->members, member);
			*number = review->members.count;
		}
		review->members.items[*number - 1].has_room |= member.has_room;
	}
}

static bool lacks_terminator(const struct hc_heap *heap, const struct hc_allocation *holder,
			     uint64_t offset)
{
	uint64_t word = heap->mem->word, length = hc_allocation_word(heap, holder, offset + word);
	struct hc_allocation body;
	uint8_t end = 1;

	if (length < SMALLEST_BUFFER ||
	    length != hc_allocation_word(heap, holder, offset + 2 * word) ||
	    !hc_heap_used_at(heap, hc_allocation_word(heap, holder, offset), &body) ||
	    !hc_request_fits(heap, &body, length))
		return false;
	return length == body.size ||
	       (hc_mem_read(heap->mem, body.address + length, &end, 1) && end);
}

static void try_to_refute(struct review *review, hc_id id)
{
	struct hc_allocation holder = hc_heap_get(review->heap, id);

	HC_EACH(suspect, &review->suspects)
		if (suspect->holder_size == holder.size &&
		    lacks_terminator(review->heap, &holder, suspect->offset))
			review->revokes_full = suspect->is_refuted = true;
}

static bool is_weak(const struct review *review, hc_id id)
{
	unsigned pattern = hc_container_table_pattern(review->table, id);
	bool is_old = pattern == review->old_string && review->revokes_empty;
	struct member member;

	if (!is_old && !(pattern == review->long_string && review->revokes_full))
		return false;
	struct hc_allocation block = hc_heap_get(review->heap, id);
	if (is_old)
		return !has_old_text(review->heap, &block);
	if (!find_member(review, &block, &member) || member.has_room)
		return false;
	HC_EACH(suspect, &review->suspects)
		if (suspect->is_refuted && suspect->holder_size == member.holder_size &&
		    suspect->offset == member.offset)
			return true;
	return false;
}

static void revoke_claims(void *context, size_t from, size_t to, unsigned worker)
{
	const struct review *review = context;
	uint32_t *entries = review->table->entries;
	unsigned found = review->revokes_full;

	(void)worker;
	for (size_t id = from; id < to; id++)
		found |= entries[id] >> HC_PATTERN_SHIFT == review->old_string;
	for (size_t id = from; found && id < to; id++)
		if (is_weak(review, id)) {
			entries[id] = 0;
			hc_bit_set(review->revoked, id);
		}
}

static void drop_spare_words(const struct review *review, hc_u64s *words)
{
	size_t kept = 0;

	if (hc_bitmap_next(review->revoked, 0, review->heap->count) >= review->heap->count)
		return;
	HC_EACH(address, words) {
		hc_id id = hc_heap_find(review->heap, *address);
		if (id == HC_NO_ID || !hc_bit_test(review->revoked, id))
			words->items[kept++] = *address;
	}
	words->count = kept;
}

void hc_revoke_weak_strings(struct hc_survey *survey)
{
	const struct hc_heap *heap = survey->roots->heap;
	HC_FREE uint64_t *revoked = hc_bitmap_create(heap->count);
	struct review review = {heap, survey->containers, pattern_named("%COWStringBody"),
				pattern_named("%LongString"), .revoked = revoked};

	visit_sample(&review, count_string);
	review.revokes_empty = review.old_with_text <= review.old_empty / 8;
	HC_EACH(member, &review.members)
		if (!member->has_room && review.suspects.count < MOST_MEMBERS)
			HC_PUSH(&review.suspects, *member);
	if (review.suspects.count)
		visit_sample(&review, try_to_refute);
	if (review.revokes_empty || review.revokes_full)
		hc_heap_parallel(heap, "checking strings", revoke_claims, &review);
	drop_spare_words(&review, &survey->spare_words);
	hc_map_deinit(&review.index_of);
	free(review.members.items);
	free(review.suspects.items);
}
