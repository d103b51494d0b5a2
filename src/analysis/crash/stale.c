// Use after free: the bad value was read from a free block.
//
// That alone proves nothing, since a program may well read a field and then free the block. It is
// proof where the word is one that only free() can have put there, or where nothing that could free
// has run since the read.
#include "analysis/crash/inquiry.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/util/work.h>

enum {
	MOST_SUSPECTS = 4096,
	MOST_HOLDERS = 1 << 16
};

enum word_kind {
	WORD_OF_PROGRAM,
	WORD_OF_ALLOCATOR,
	WORD_OF_FILL
};

struct stale_word {
	struct hc_read read;
	uint64_t block;
	enum word_kind kind;
	bool is_proof, is_vtable;
};

static bool is_fill(const struct hc_mem *mem, const struct hc_remains *remains,
		    const struct hc_read *read)
{
	uint64_t repeated = (UINT64_MAX >> (64 - 8 * mem->word)) / 0xff * (read->value & 0xff);
	uint64_t other = read->slot - mem->word >= remains->block.start + remains->overwritten
				 ? read->slot - mem->word
				 : read->slot + mem->word;
	// Text of one letter is as likely the program's own.
	bool is_letter = (uint8_t)((read->value | 0x20) - 'a') < 25;

	return read->value && read->value == repeated && !is_letter && repeated + 1 &&
	       hc_mem_peek(mem, other) == repeated;
}

// False unless the word lies in a free block, and the pointer does too.
static bool examine(const struct hc_heap *heap, const struct hc_read *read, struct stale_word *out)
{
	hc_id id = hc_heap_find(heap, read->slot), by_pointer = hc_heap_find(heap, read->pointer);

	if (!hc_heap_is_free(heap, id) || (by_pointer != id && hc_heap_is_used(heap, by_pointer)))
		return false;
	struct hc_allocation allocation = hc_heap_get(heap, id);
	if (!hc_range_has(hc_allocation_range(&allocation), read->slot))
		return false;
	struct hc_remains remains = hc_heap_remains(
		heap, &allocation,
		hc_range_has(hc_allocation_range(&allocation), read->pointer) ? read->pointer
									      : read->slot);
	*out = (struct stale_word){.read = *read, .block = remains.block.start};
	if (read->value && read->slot - remains.block.start < remains.overwritten)
		out->kind = WORD_OF_ALLOCATOR;
	else if (is_fill(heap->mem, &remains, read))
		out->kind = WORD_OF_FILL;
	out->is_proof =
		!read->is_stepped && !heap->in_flux &&
		(out->kind != WORD_OF_PROGRAM || (read->is_certain && !read->precedes_call));
	return true;
}

static void conclude(struct hc_inquiry *inquiry, const struct stale_word *word, enum hc_use use)
{
	static const char *const deeds[] = {
		[HC_USE_FOLLOWED] = "followed a pointer that came from",
		[HC_USE_VTABLE] = "called a function through a pointer that came from",
		[HC_USE_CALLED] = "called a function whose address came from",
		[HC_USE_FREED] = "freed a pointer that came from",
		[HC_USE_PASSED] = "passed the C library a value that came from"};
	static const char *const notes[] = {
		[WORD_OF_PROGRAM] = "",
		[WORD_OF_ALLOCATOR] = ", where the allocator now keeps its own links",
		[WORD_OF_FILL] = ", which was filled when it was freed"};

	inquiry->crash->pointer = word->read.pointer;
	inquiry->crash->slot = word->read.slot;
	// A write through the same stale pointer may have come first.
	HC_EACH(damage, &inquiry->heap->damage) {
		if (damage->culprit == word->block) {
			hc_conclude_damage(inquiry, damage, true);
			return;
		}
	}
	if (word->is_vtable)
		hc_conclude_bug(inquiry, HC_DAMAGE_USE_AFTER_FREE, word->block, word->is_proof,
				"it made a virtual call on the freed object at 0x%" PRIx64,
				word->block);
	else
		hc_conclude_bug(inquiry, HC_DAMAGE_USE_AFTER_FREE, word->block, word->is_proof,
				"it %s offset 0x%" PRIx64 " of the freed block at 0x%" PRIx64 "%s",
				deeds[use], word->read.slot - word->block, word->block,
				notes[word->kind]);
}

// The earliest read that counts: what came after it only followed from it.
static bool find_stale_word(const struct hc_heap *heap, const struct hc_provenance *source,
			    enum hc_use use, bool is_wild, struct stale_word *out)
{
	bool is_found = false;

	for (unsigned i = 0; i < source->read_count; i++) {
		struct stale_word word;
		if (!examine(heap, &source->reads[i], &word))
			continue;
		bool is_likely = word.kind != WORD_OF_PROGRAM ||
				 (!word.read.precedes_call && (is_wild || word.read.is_certain)) ||
				 (is_wild && !i);
		word.is_vtable = word.read.slot == word.block &&
				 ((use == HC_USE_VTABLE && !i) || (use == HC_USE_CALLED && i == 1));
		if (word.is_proof || (is_likely && !(is_found && out->is_proof))) {
			*out = word;
			is_found = true;
		}
	}
	return is_found;
}

bool hc_blame_stale_read(struct hc_inquiry *inquiry, const struct hc_provenances *sources,
			 enum hc_use use, bool is_wild)
{
	struct stale_word best = {0}, word;
	bool has_rival = false;

	for (unsigned i = 0; i < sources->count; i++) {
		if (!find_stale_word(inquiry->heap, &sources->items[i], use, is_wild, &word))
			continue;
		if (!best.block || word.is_proof > best.is_proof) {
			best = word;
			has_rival = false;
		}
		has_rival |= word.block != best.block && word.is_proof == best.is_proof;
	}
	best.is_proof &= !has_rival;
	if (best.block)
		conclude(inquiry, &best, use);
	return best.block;
}

struct suspect {
	struct stale_word word;
	enum {
		UNHELD,
		HELD,
		LINKED // by a structure that would have led to it
	} hold;
};
typedef HC_VEC(struct suspect) suspects;

// Without a displacement, only the allocator's own words can be told from chance.
static void list_suspects(const struct hc_heap *heap, const struct hc_provenance *source,
			  suspects *out)
{
	HC_EACH_ALLOCATION(allocation, heap, heap->free, 0, heap->count) {
		struct hc_words words = hc_allocation_words(heap, &allocation);
		struct suspect suspect = {.hold = UNHELD};
		if (hc_cancelled() || out->count >= MOST_SUSPECTS)
			return;
		while (hc_words_next(&words) && out->count < MOST_SUSPECTS &&
		       (source->has_displacement ||
			words.address < allocation.address + 4 * heap->mem->word)) {
			if (words.value != source->root)
				continue;
			struct hc_read read = {words.address, words.value,
					       .pointer = source->has_displacement
								  ? words.address -
									    source->displacement
								  : allocation.address};
			if (hc_heap_find(heap, read.pointer) == allocation.id &&
			    examine(heap, &read, &suspect.word) &&
			    (source->has_displacement || suspect.word.kind == WORD_OF_ALLOCATOR))
				HC_PUSH(out, suspect);
		}
	}
}

static void find_holders(struct hc_inquiry *inquiry, suspects *list)
{
	const struct hc_heap *heap = inquiry->heap;
	HC_FREE uint64_t *targets = hc_bitmap_create(heap->count);
	HC_AUTO_MAP by_pointer = {0};
	struct hc_danglers holders = {0};

	HC_EACH(suspect, list) {
		hc_bit_set(targets, hc_heap_find(heap, suspect->word.read.slot));
		*hc_map_at(&by_pointer, suspect->word.read.pointer) = suspect - list->items;
	}
	hc_analysis_danglers(inquiry->analysis,
			     (struct hc_dangler_query){targets, heap->bounds, MOST_HOLDERS},
			     &holders);
	HC_EACH(holder, &holders.first) {
		const uint64_t *index = hc_map_find(&by_pointer, holder->anchor.value);
		if (!index)
			continue;
		struct suspect *suspect = &list->items[*index];
		// The node before it in a list has its link at the same place.
		bool is_linked = holder->evidence != HC_LINK_PLAIN ||
				 (holder->holder != HC_NO_ID &&
				  holder->anchor.slot - hc_heap_get(heap, holder->holder).address ==
					  suspect->word.read.slot - suspect->word.block);
		suspect->hold = is_linked ? LINKED : HC_MAX(suspect->hold, HELD);
	}
	free(holders.first.items);
}

bool hc_blame_stale_value(struct hc_inquiry *inquiry, const struct hc_provenance *source,
			  enum hc_use use)
{
	HC_FREE_VEC suspects list = {0};
	const struct suspect *best = NULL;
	size_t equals = 0;

	list_suspects(inquiry->heap, source, &list);
	if (list.count)
		find_holders(inquiry, &list);
	HC_EACH(suspect, &list) {
		if (suspect->hold == UNHELD && suspect->word.kind != WORD_OF_ALLOCATOR)
			continue;
		if (!best || suspect->hold > best->hold) {
			best = suspect;
			equals = 0;
		}
		equals += suspect->hold == best->hold;
	}
	if (!best)
		return false;
	if (equals > 1) {
		hc_conclude_bug(inquiry, HC_DAMAGE_USE_AFTER_FREE, 0, false,
				"the bad pointer is a word that %zu free blocks have, and which of "
				"them it was read from cannot be told",
				equals);
		return true;
	}
	struct stale_word word = best->word;
	word.is_proof &= source->has_displacement && best->hold != UNHELD &&
			 (list.count == 1 || best->hold == LINKED);
	word.is_vtable = use == HC_USE_VTABLE && word.read.slot == word.block;
	conclude(inquiry, &word, use);
	return true;
}
