// What the used bytes hold: contents, or room that containers and malloc left over.
#include <heapcore/analysis/memory.h>

#include <heapcore/analysis/naming.h>

struct usage_tally {
	const struct hc_naming *naming;
	const struct hc_heap *heap;
	struct hc_usage *usage;
};

static bool starts_with_text(const struct hc_allocation *allocation, uint64_t length)
{
	enum {
		COMPARED = 16
	};

	for (uint64_t i = 0; allocation->bytes && i < HC_MIN(length, COMPARED); i++) {
		uint8_t c = allocation->bytes[i];
		if (c > '~' ||
		    (c < ' ' && c != '\t' && c != '\r' && c != '\n' && (c || i + 1 < length)))
			return false;
	}
	return allocation->bytes;
}

static void tally_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct usage_tally *tally = context;
	struct hc_usage own = {0};
	struct hc_fill fill;

	(void)worker;
	HC_EACH_ALLOCATION(allocation, tally->heap, tally->heap->used, from, to) {
		if (!hc_naming_fill(tally->naming, &allocation, &fill) ||
		    fill.capacity > allocation.size || fill.used > fill.capacity) {
			own.unknown += allocation.size;
			continue;
		}
		*(starts_with_text(&allocation, fill.used) ? &own.text : &own.other_contents) +=
			fill.used;
		own.spare_capacity += fill.capacity - fill.used;
		own.rounding += allocation.size - fill.capacity;
	}
	__atomic_fetch_add(&tally->usage->text, own.text, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->usage->other_contents, own.other_contents, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->usage->spare_capacity, own.spare_capacity, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->usage->rounding, own.rounding, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->usage->unknown, own.unknown, __ATOMIC_RELAXED);
}

static void *build_usage(struct hc_analysis *analysis)
{
	struct usage_tally tally = {hc_analysis_types(analysis), analysis->heap, NULL};

	if (!tally.naming)
		return NULL;
	tally.usage = HC_NEW(struct hc_usage);
	hc_heap_parallel(analysis->heap, "adding up contents", tally_block, &tally);
	return tally.usage;
}

const struct hc_usage *hc_analysis_usage(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_usage, free};

	return hc_analysis_stage(analysis, &stage);
}
