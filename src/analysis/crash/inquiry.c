#include "analysis/crash/inquiry.h"

#include <heapcore/heap/allocator.h>

enum {
	DAMAGE_REACH = 4096,
	LARGEST_MAPPED_GAP = 1 << 30
};

void hc_conclude(struct hc_inquiry *inquiry, enum hc_crash_kind kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	inquiry->crash->kind = kind;
	inquiry->crash->is_proven = true;
	inquiry->crash->account = hc_vformat(format, args);
	va_end(args);
}

void hc_conclude_bug(struct hc_inquiry *inquiry, enum hc_damage_kind bug, uint64_t block,
		     bool is_proven, const char *format, ...)
{
	struct hc_crash *crash = inquiry->crash;
	va_list args;

	va_start(args, format);
	crash->kind = HC_CRASH_HEAP_BUG;
	crash->is_heap_bug = true;
	crash->is_proven = is_proven;
	crash->bug = bug;
	crash->block = block;
	crash->account = hc_vformat(format, args);
	va_end(args);
}

const struct hc_damage *hc_damage_near(const struct hc_heap *heap, uint64_t address)
{
	const struct hc_range *lost = HC_RANGE_FIND(&heap->lost, address);
	uint64_t from = lost ? lost->start : address;
	const struct hc_damage *nearest = NULL;

	HC_EACH(damage, &heap->damage)
		if (damage->culprit == address)
			return damage;
	HC_EACH(damage, &heap->damage)
		if (damage->bytes.start <= address + 2 * heap->mem->word &&
		    damage->bytes.end + DAMAGE_REACH > from)
			nearest = damage;
	return nearest;
}

void hc_conclude_damage(struct hc_inquiry *inquiry, const struct hc_damage *damage, bool is_proven)
{
	static const char *const deeds[] = {
		[HC_DAMAGE_OVERFLOW] = "a write past the end of",
		[HC_DAMAGE_OFF_BY_ONE] = "a write of one byte past the end of",
		[HC_DAMAGE_UNDERFLOW] = "a write below the start of",
		[HC_DAMAGE_DOUBLE_FREE] = "a second free of",
		[HC_DAMAGE_WRITE_AFTER_FREE] = "a write to the freed",
		[HC_DAMAGE_INVALID_FREE] = "the freeing of a pointer into",
		[HC_DAMAGE_WILD_WRITE] = "a stray write near",
	};
	bool is_freed = damage->kind == HC_DAMAGE_WRITE_AFTER_FREE;

	inquiry->crash->damage = damage;
	if (damage->culprit)
		hc_conclude_bug(inquiry, damage->kind, damage->culprit, is_proven,
				"it ran into the damage from %s%s block at 0x%" PRIx64,
				deeds[damage->kind], is_freed ? "" : " the", damage->culprit);
	else
		hc_conclude_bug(inquiry, damage->kind, 0, is_proven,
				"it ran into damage at 0x%" PRIx64 ", whose culprit cannot be told",
				damage->bytes.start);
}

// glibc puts two words before such a block, at the start of a page among the other mappings.
bool hc_was_mapped_block(const struct hc_inquiry *inquiry, uint64_t pointer)
{
	const struct hc_mem *mem = &inquiry->core->mem;
	size_t next = HC_RANGE_INDEX(&mem->segments, pointer);
	uint64_t offset = pointer % HC_PAGE;
	bool has_glibc = false;

	HC_EACH(allocator, &inquiry->heap->allocators)
		has_glibc |= !strcmp(allocator->ops->name, "glibc") && allocator->own->count;
	return has_glibc && (offset == 2 * mem->word || offset == 16) && pointer >= HC_NEAR_NULL &&
	       !hc_mem_segment(mem, pointer) && !hc_core_mapping(inquiry->core, pointer) &&
	       next < mem->segments.count &&
	       mem->segments.items[next].range.start - pointer < LARGEST_MAPPED_GAP;
}
