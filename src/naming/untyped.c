#include "naming/untyped.h"

#include "naming/roles.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/util/work.h>

struct judging {
	struct hc_naming *naming;
	hc_block_judge *judge;
	const void *context;
	const uint64_t *untyped;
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

static void judge_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct judging *judging = context;
	struct hc_naming *naming = judging->naming;
	struct hc_allocation block = {0};

	for (size_t id = from; (id = hc_bitmap_next(judging->untyped, id, to)) < to; id++) {
		hc_block_seek(naming->heap, &block, id);
		uint32_t label = judging->judge(judging->context, &block);
		if (!label || !is_better(naming, id, label))
			continue;
		if (hc_role_of(naming, id) == naming->typing->none)
			hc_labels_set(&naming->labels, id, label);
		else
			HC_PUSH(&judging->deferred[worker], (uint64_t)id << 32 | label);
	}
}

void hc_name_untyped_blocks(struct hc_naming *naming, hc_block_judge *judge, const void *context)
{
	HC_FREE uint64_t *untyped =
		hc_labels_select(&naming->labels, naming->heap, naming->scope, is_untyped);
	struct judging judging = {naming, judge, context, .untyped = untyped};
	HC_FREE_VEC hc_u64s deferred = {0};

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
