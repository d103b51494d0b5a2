// The references that the roots hold.
#include <heapcore/graph/links.h>

#include <heapcore/util/work.h>

enum {
	PIECE = 4 << 20
};

struct piece {
	struct hc_range range;
	uint32_t root;
	const uint64_t *targets;
	hc_anchors found;
};

struct anchor_search {
	const struct hc_roots *roots;
	HC_VEC(struct piece) pieces;
};

static void keep_anchors(void *context, const struct hc_link *links, size_t count)
{
	struct piece *piece = context;

	for (size_t i = 0; i < count; i++)
		if (hc_bit_test(piece->targets, links[i].target))
			HC_PUSH(&piece->found,
				{links[i].slot, links[i].value, links[i].target, piece->root});
}

static void search_piece(void *context, size_t index, unsigned worker)
{
	struct anchor_search *search = context;
	struct piece *piece = &search->pieces.items[index];
	HC_AUTO(hc_scanner) *scanner = hc_scanner_create(
		&(struct hc_scan_rules){search->roots, keep_anchors, .context = piece});

	(void)worker;
	hc_scan_range(scanner, piece->range);
	hc_progress_add(1);
}

void hc_anchors_find(const struct hc_roots *roots, const uint64_t *targets, hc_anchors *out)
{
	struct anchor_search search = {.roots = roots};

	HC_EACH(root, &roots->ranges) {
		HC_EACH_SPAN(span, roots->heap->mem, root->range) {
			span.range.end =
				span.range.start + HC_MIN(hc_range_size(span.range), PIECE);
			HC_PUSH(&search.pieces,
				{span.range, root - roots->ranges.items, targets, {0}});
		}
	}
	hc_progress_begin("reading the roots", search.pieces.count);
	hc_parallel(search.pieces.count, search_piece, &search);
	HC_EACH(piece, &search.pieces) {
		HC_EACH(anchor, &piece->found)
			HC_PUSH(out, *anchor);
		free(piece->found.items);
	}
	free(search.pieces.items);
	HC_EACH(root, &roots->values) {
		hc_id target = hc_heap_find(roots->heap, root->value);
		if (hc_bit_test(targets, target))
			HC_PUSH(out, {0, root->value, target, root - roots->values.items});
	}
}
