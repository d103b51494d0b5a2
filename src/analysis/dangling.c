#include <heapcore/analysis/corruption.h>

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

struct search {
	const struct hc_roots *roots;
	const uint64_t *holders, *targets;
	uint64_t limit;
	struct block {
		const struct search *search;
		struct hc_danglers found;
	} * blocks;
};

static bool is_start(const struct hc_heap *heap, uint64_t value)
{
	return hc_heap_find_start(heap, value) != HC_NO_ID;
}

static void keep(struct hc_danglers *danglers, uint64_t limit, struct hc_dangling dangling)
{
	if (danglers->first.count < limit)
		HC_PUSH(&danglers->first, dangling);
}

static void visit_links(void *context, const struct hc_link *links, size_t count)
{
	struct block *block = context;
	const struct search *search = block->search;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (!hc_bit_test(search->targets, link->target) ||
		    !is_start(search->roots->heap, link->value))
			continue;
		block->found.count++;
		keep(&block->found, search->limit,
		     (struct hc_dangling){{link->slot, link->value, link->target, 0}, link->source});
	}
}

static void search_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct search *search = context;
	struct block *block = &search->blocks[from / HC_BLOCK_IDS];

	(void)worker;
	block->search = search;
	hc_scan_links(search->roots, search->holders, from, to, visit_links, block);
}

static void search_roots(const struct search *search, struct hc_danglers *out)
{
	HC_FREE_VEC hc_anchors anchors = {0};

	hc_anchors_find(search->roots, search->targets, &anchors);
	HC_EACH(anchor, &anchors) {
		if (!is_start(search->roots->heap, anchor->value) ||
		    hc_anchor_kind(search->roots, anchor) == HC_ROOT_LOST)
			continue;
		out->count++;
		keep(out, search->limit, (struct hc_dangling){*anchor, HC_NO_ID});
	}
}

bool hc_analysis_danglers(struct hc_analysis *analysis, const uint64_t *targets, uint64_t limit,
			  struct hc_danglers *out)
{
	const struct hc_heap *heap = analysis->heap;
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	size_t block_count = heap->count / HC_BLOCK_IDS + 1;

	if (!anchored)
		return false;
	HC_FREE uint64_t *holders = hc_bitmap_copy(anchored, heap->count);
	HC_FREE struct block *blocks = hc_alloc(block_count, sizeof(*blocks));
	struct search search = {analysis->roots, holders, targets, limit, blocks};
	// The allocator's own blocks are meant to point at free chunks.
	HC_EACH(pin, &heap->pins)
		if (pin->id != HC_NO_ID)
			hc_bit_clear(holders, pin->id);
	search_roots(&search, out);
	hc_heap_parallel(heap, "looking for dangling pointers", search_block, &search);
	for (struct block *block = blocks; block < blocks + block_count; block++) {
		out->count += block->found.count;
		HC_EACH(dangling, &block->found.first)
			keep(out, limit, *dangling);
		free(block->found.first.items);
	}
	return !hc_cancelled();
}
