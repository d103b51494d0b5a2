#include <heapcore/graph/edges.h>

#include <heapcore/util/work.h>

#include <pthread.h>

// Lists are cut from large slabs, which get huge pages: they are read at random.
enum {
	SLAB_ITEMS = 2 << 20,
};

struct builder {
	const struct hc_roots *roots;
	const struct hc_edge_rules *rules;
	struct hc_edges *edges;
	pthread_mutex_t lock;
	uint32_t *slab;
	size_t slab_left;
};

struct block {
	const struct builder *builder;
	hc_u32s list;
	hc_id source; // whose edges are at the end of `list`
	bool has_weak;
	size_t list_at; // where their number goes
};

static void finish_source(struct block *block)
{
	if (block->source == HC_NO_ID)
		return;
	uint32_t *head = &block->builder->edges->heads[block->source];
	size_t count = block->list.count - block->list_at - 1;
	if (count == 1 && HC_LAST(&block->list) < HC_WEAK) {
		*head = HC_LAST(&block->list);
		block->list.count = block->list_at;
	} else {
		*head = HC_WEAK + block->list_at;
		block->list.items[block->list_at] = count;
	}
}

static void add_links(void *context, const struct hc_link *links, size_t count)
{
	struct block *block = context;
	const struct hc_edge_rules *rules = block->builder->rules;
	bool weak[HC_LINK_BATCH];
	uint8_t grades[HC_LINK_BATCH];
	uint32_t grade_bits = ~HC_WEAK & ~block->builder->edges->id_mask;

	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&rules->members[links[i].target / 64]);
		weak[i] = links[i].is_weak && !rules->grade;
		grades[i] = 0;
	}
	if (rules->grade)
		rules->grade(rules->context, links, count, grades);
	if (rules->weigh)
		rules->weigh(rules->context, links, count, weak);
	for (size_t i = 0; i < count; i++) {
		uint32_t edge = links[i].target | (weak[i] ? HC_WEAK : 0) |
				((uint32_t)grades[i] << HC_GRADE_SHIFT & grade_bits);
		if (links[i].target == links[i].source || grades[i] == HC_NO_EDGE ||
		    !hc_bit_test(rules->members, links[i].target))
			continue;
		if (links[i].source != block->source) {
			finish_source(block);
			block->source = links[i].source;
			block->list_at = block->list.count;
			HC_PUSH(&block->list, 0);
		} else if (HC_LAST(&block->list) == edge) {
			continue;
		}
		if (block->list.count >= HC_MAX_IDS)
			hc_alloc_fail();
		HC_PUSH(&block->list, edge);
		block->has_weak |= weak[i];
	}
}

static uint32_t *reserve(struct builder *builder, size_t count)
{
	pthread_mutex_lock(&builder->lock);
	if (count > builder->slab_left) {
		builder->slab_left = HC_MAX(count, HC_MIN(SLAB_ITEMS, builder->edges->count));
		builder->slab = hc_alloc_table(builder->slab_left, sizeof(uint32_t));
		HC_PUSH(&builder->edges->slabs, builder->slab);
	}
	uint32_t *list = builder->slab;
	builder->slab += count;
	builder->slab_left -= count;
	pthread_mutex_unlock(&builder->lock);
	return list;
}

static void build_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct builder *builder = context;
	struct block block = {.builder = builder, .source = HC_NO_ID};
	HC_AUTO(hc_scanner) *scanner = hc_scanner_create(&(struct hc_scan_rules){
		builder->roots, add_links, &block, builder->rules->weak_slots,
		.passed = builder->rules->passed});

	(void)worker;
	memset(builder->edges->heads + from, 0xff, (to - from) * sizeof(uint32_t));
	hc_scan_members(scanner, builder->rules->members, from, to);
	if (block.has_weak)
		__atomic_store_n(&builder->edges->has_weak, true, __ATOMIC_RELAXED);
	finish_source(&block);
	if (block.list.count)
		builder->edges->lists[from / HC_BLOCK_IDS] =
			memcpy(reserve(builder, block.list.count), block.list.items,
			       block.list.count * sizeof(uint32_t));
	free(block.list.items);
}

struct hc_edges *hc_edges_create(const struct hc_roots *roots, const struct hc_edge_rules *rules)
{
	struct hc_edges *edges = HC_NEW(struct hc_edges);
	struct builder builder = {roots, rules, edges, PTHREAD_MUTEX_INITIALIZER, NULL, 0};

	edges->count = roots->heap->count;
	edges->id_mask = rules->grade && edges->count < 1 << HC_GRADE_SHIFT
				 ? (1 << HC_GRADE_SHIFT) - 1
				 : ~HC_WEAK;
	edges->heads = hc_alloc_table(edges->count, sizeof(*edges->heads));
	edges->lists = hc_alloc(edges->count / HC_BLOCK_IDS + 1, sizeof(*edges->lists));
	hc_heap_parallel(roots->heap, "collecting references", build_block, &builder);
	return edges;
}

void hc_edges_destroy(struct hc_edges *edges)
{
	if (!edges)
		return;
	HC_EACH(slab, &edges->slabs)
		hc_free_table(*slab);
	free(edges->slabs.items);
	free(edges->lists);
	hc_free_table(edges->heads);
	free(edges);
}
