// Tarjan's algorithm in Pearce's form, which needs one number a node. While a node is open that is
// the lowest order of visit that it reaches; once closed, its component's, counted down from the
// top.
#include <heapcore/graph/components.h>

#include <heapcore/util/work.h>

struct frame {
	hc_id id;
	uint32_t next_edge : 31, is_root : 1;
};

struct search {
	const struct hc_edges *edges;
	uint32_t *numbers;
	uint32_t visited, component;
	HC_VEC(struct frame) frames;
	hc_u32s open;
};

static void enter(struct search *search, hc_id id)
{
	search->numbers[id] = ++search->visited;
	HC_PUSH(&search->frames, {id, 0, true});
}

static void leave(struct search *search)
{
	struct frame frame = HC_POP(&search->frames);
	uint32_t *numbers = search->numbers;

	if (!frame.is_root) {
		HC_PUSH(&search->open, frame.id);
		return;
	}
	while (search->open.count && numbers[HC_LAST(&search->open)] >= numbers[frame.id])
		numbers[HC_POP(&search->open)] = search->component;
	numbers[frame.id] = search->component--;
}

static void advance(struct search *search)
{
	struct frame *frame = &HC_LAST(&search->frames);
	struct hc_edge_list list = hc_edges_from(search->edges, frame->id);

	for (; frame->next_edge < list.count; frame->next_edge++) {
		uint32_t target = list.items[frame->next_edge];
		if (target & HC_WEAK)
			continue;
		if (!search->numbers[target]) {
			enter(search, target);
			return;
		}
		if (search->numbers[target] < search->numbers[frame->id]) {
			search->numbers[frame->id] = search->numbers[target];
			frame->is_root = false;
		}
	}
	leave(search);
}

uint32_t *hc_components(const struct hc_edges *edges, const uint64_t *members)
{
	struct search search = {.edges = edges,
				.numbers = hc_alloc_table(edges->count, sizeof(uint32_t)),
				.component = UINT32_MAX};

	hc_progress_begin("finding cycles", 0);
	HC_EACH_BIT(id, members, edges->count) {
		if (!search.numbers[id] && !hc_cancelled())
			enter(&search, id);
		while (search.frames.count && !hc_cancelled())
			advance(&search);
	}
	free(search.frames.items);
	free(search.open.items);
	return search.numbers;
}
