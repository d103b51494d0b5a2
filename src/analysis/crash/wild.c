// A value that is no pointer at all, and that no stale read explains.
#include "analysis/crash/inquiry.h"

#include <ctype.h>

enum {
	FARTHEST_STRAY = 1 << 30, // from a pointer to an access that still counts as through it
	MOST_TEXT_CHECKED = 4096
};

static bool conclude_overrun(struct hc_inquiry *inquiry, uint64_t pointer, uint64_t address,
			     const char *deed)
{
	hc_id id = hc_heap_find(inquiry->heap, pointer);

	if (!hc_heap_is_used(inquiry->heap, id))
		return false;
	struct hc_allocation block = hc_heap_get(inquiry->heap, id);
	struct hc_range range = hc_allocation_range(&block);
	if (!hc_range_has(range, pointer) || hc_range_has(range, address))
		return false;
	bool is_below = address < range.start;
	inquiry->crash->pointer = pointer;
	hc_conclude_bug(inquiry, is_below ? HC_DAMAGE_UNDERFLOW : HC_DAMAGE_OVERFLOW, block.address,
			false, "it %s %s bytes %s the block at 0x%" PRIx64, deed,
			hc_grouped(is_below ? range.start - address : address - range.end).text,
			is_below ? "below the start of" : "past the end of", block.address);
	return true;
}

static bool blame_source(struct hc_inquiry *inquiry, const struct hc_provenance *source)
{
	const struct hc_read *read = source->read_count ? source->reads : NULL;
	const struct hc_damage *damage = NULL;

	for (unsigned i = source->read_count; i-- && !damage;)
		if (hc_heap_region(inquiry->heap, source->reads[i].slot))
			damage = hc_damage_near(inquiry->heap, source->reads[i].slot);
	if (damage) {
		hc_conclude_damage(inquiry, damage, true);
		return true;
	}
	if (hc_was_mapped_block(inquiry, source->root) &&
	    source->value - source->root < FARTHEST_STRAY) {
		inquiry->crash->pointer = source->root;
		hc_conclude_bug(inquiry, HC_DAMAGE_USE_AFTER_FREE, source->root, false,
				"it used 0x%" PRIx64 ", which looks like a large block that free() "
				"has given back to the system",
				source->root);
		return true;
	}
	return conclude_overrun(inquiry, source->root, source->value, "reached") ||
	       (read && read->is_certain && !read->is_stepped &&
		conclude_overrun(inquiry, read->pointer, read->slot, "took a pointer from"));
}

// Where headers are checked, text that fills a block from its start did not come from outside it.
static bool is_own_text(const struct hc_heap *heap, const struct hc_allocation *block,
			const struct hc_read *read)
{
	uint64_t length = read->slot + heap->mem->word - block->address;

	if (!block->bytes || !block->region->gap || length > HC_MIN(block->size, MOST_TEXT_CHECKED))
		return false;
	for (uint64_t i = 0; i < length; i++)
		if (!isprint(block->bytes[i]) && !isspace(block->bytes[i]))
			return false;
	return true;
}

static bool blame_used_block(struct hc_inquiry *inquiry, const struct hc_read *read)
{
	hc_id id = hc_heap_find(inquiry->heap, read->slot);

	if (!read->is_certain || !hc_heap_is_used(inquiry->heap, id))
		return false;
	struct hc_allocation block = hc_heap_get(inquiry->heap, id);
	bool is_text = is_own_text(inquiry->heap, &block, read);
	inquiry->crash->slot = read->slot;
	inquiry->crash->block = is_text ? block.address : 0;
	hc_conclude(
		inquiry, HC_CRASH_WILD_POINTER,
		"it took a bad pointer from offset 0x%" PRIx64 " of the block at 0x%" PRIx64
		", which %s",
		read->slot - block.address, block.address,
		is_text ? "is in use and holds text there: it was freed and handed out again, or "
			  "a string in it overflowed"
			: "is in use: the word was overwritten or never set, or the block was "
			  "freed and handed out again");
	return true;
}

bool hc_blame_wild_value(struct hc_inquiry *inquiry, const struct hc_provenances *sources,
			 uint64_t value, enum hc_use use)
{
	const struct hc_provenance bare = {.value = value, .root = value}, *best = &bare;

	for (unsigned i = 0; i < sources->count; i++) {
		const struct hc_provenance *source = &sources->items[i];
		if (blame_source(inquiry, source))
			return true;
		if (best == &bare || (source->has_displacement && !best->has_displacement))
			best = source;
	}
	if (!sources->count && blame_source(inquiry, &bare))
		return true;
	// A block that was just handed out still has a free list's link at its start.
	bool may_be_unset = best->read_count &&
			    hc_heap_find_start(inquiry->heap, best->reads->slot) != HC_NO_ID;
	if (!may_be_unset && best->root >= HC_NEAR_NULL && hc_blame_stale_value(inquiry, best, use))
		return true;
	if (inquiry->heap->damage.count == 1) {
		hc_conclude_damage(inquiry, inquiry->heap->damage.items, false);
		return true;
	}
	return best->read_count && blame_used_block(inquiry, best->reads);
}
