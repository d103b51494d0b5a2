#include "naming/untyped.h"

#include "naming/roles.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/util/work.h>

enum {
	SMALL_SIZES = 4096
};

struct judging {
	struct hc_naming *naming;
	struct hc_block_judge judge;
	uint64_t *untyped;
	bool is_wanted[SMALL_SIZES + 1]; // the last stands for all larger sizes
	// Blocks that have a role need new labels, which threads cannot add: ids above labels.
	hc_u64s deferred[HC_MAX_THREADS];
};

static bool is_untyped(const struct hc_label *label)
{
	return label->confidence != HC_SURE_TYPE;
}

bool hc_has_untyped_blocks(const struct hc_naming *naming)
{
	HC_EACH_BIT(id, naming->scope, naming->heap->count)
		if (is_untyped(hc_naming_label(naming, id)))
			return true;
	return false;
}

static bool is_better(const struct hc_naming *naming, hc_id id, uint32_t label)
{
	return naming->labels.list.items[label].confidence >
	       hc_naming_label(naming, id)->confidence;
}

void hc_offer_label(struct hc_naming *naming, hc_id id, uint32_t label)
{
	if (hc_bit_test(naming->scope, id) && is_better(naming, id, label))
		hc_rename_block(naming, id, label);
}

static void drop_unwanted(struct judging *judging, size_t from, size_t to)
{
	struct hc_offset_table table;

	if (hc_bitmap_next(judging->untyped, from, to) >= to ||
	    !hc_offset_table_fill(&table, judging->naming->heap, from, to))
		return;
	for (size_t first = from; first < to; first += 64) {
		uint64_t wanted = 0;
		for (size_t id = HC_MIN(first + 64, to); id-- > first;)
			wanted = 2 * wanted +
				 judging->is_wanted[HC_MIN(table.sizes[id - from], SMALL_SIZES)];
		judging->untyped[first / 64] &= wanted;
	}
}

static void judge_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct judging *judging = context;
	struct hc_naming *naming = judging->naming;

	drop_unwanted(judging, from, to);
	HC_EACH_ALLOCATION(block, naming->heap, judging->untyped, from, to) {
		hc_block_fetch_ahead(&block);
		hc_id id = block.id;
		uint32_t label = judging->judge.label(judging->judge.context, &block);
		if (!label || !is_better(naming, id, label))
			continue;
		if (hc_role_of(naming, id) == naming->typing->none)
			hc_labels_set(&naming->labels, id, label);
		else
			HC_PUSH(&judging->deferred[worker], (uint64_t)id << 32 | label);
	}
}

void hc_name_untyped_blocks(struct hc_naming *naming, struct hc_block_judge judge)
{
	HC_FREE uint64_t *untyped =
		hc_labels_select(&naming->labels, naming->heap, naming->scope, is_untyped);
	struct judging judging = {naming, judge, .untyped = untyped};
	HC_FREE_VEC hc_u64s deferred = {0};

	for (uint64_t size = 0; size <= SMALL_SIZES; size++)
		judging.is_wanted[size] =
			size == SMALL_SIZES || judge.wants_size(judge.context, size);
	hc_heap_parallel(naming->heap, "reading tags", judge_blocks, &judging);
	for (unsigned i = 0; i < hc_threads(); i++) {
		HC_EACH(entry, &judging.deferred[i])
			HC_PUSH(&deferred, *entry);
		free(judging.deferred[i].items);
	}
	HC_SORT(&deferred, hc_compare_u64);
	HC_EACH(entry, &deferred)
		hc_rename_block(naming, *entry >> 32, (uint32_t)*entry);
}
