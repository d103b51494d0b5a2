#include <heapcore/analysis/flame.h>

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

void hc_flame_destroy(struct hc_flame *flame)
{
	if (!flame)
		return;
	free(flame->nodes.items);
	hc_names_deinit(&flame->strings);
	free(flame);
}

static uint32_t add_node(struct hc_flame *flame, struct hc_flame_node node)
{
	node.name = hc_names_intern(&flame->strings, node.name);
	if (flame->nodes.count)
		flame->nodes.items[node.parent].children++;
	HC_PUSH(&flame->nodes, node);
	return flame->nodes.count - 1;
}

static struct hc_flame *create(void)
{
	struct hc_flame *flame = HC_NEW(struct hc_flame);

	add_node(flame, (struct hc_flame_node){.name = "all used memory"});
	return flame;
}

// Until here, each node's total is only its own.
static struct hc_flame *add_up(struct hc_flame *flame)
{
	HC_EACH(node, &flame->nodes)
		node->own = node->total.bytes;
	for (size_t i = flame->nodes.count - 1; i; i--) {
		const struct hc_flame_node *node = &flame->nodes.items[i];
		hc_total_add(&flame->nodes.items[node->parent].total, node->total);
		flame->nodes.items[node->parent].leaked += node->leaked;
	}
	if (!hc_cancelled())
		return flame;
	hc_flame_destroy(flame);
	return NULL;
}

static void add_leaks(struct hc_flame *flame, const struct hc_heap *heap,
		      const struct hc_causes *causes)
{
	uint32_t parent = add_node(flame, (struct hc_flame_node){.name = "(leaked)"});

	HC_EACH(cause, &causes->list) {
		HC_FREE char *name = hc_format("%s x %s%s", hc_grouped(cause->instances).text,
					       cause->is_cycle ? "cycle of " : "", cause->name);
		add_node(flame, (struct hc_flame_node){
					.parent = parent,
					.name = name,
					.cause = cause,
					.total = cause->total,
					.leaked = cause->total.bytes,
					.example = hc_heap_get(heap, cause->example).address});
	}
}

struct hc_flame *hc_flame_of_owners(struct hc_analysis *analysis)
{
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);
	const struct hc_causes *causes = hc_analysis_leak_causes(analysis);

	if (!ownership || !causes)
		return NULL;
	struct hc_flame *flame = create();
	for (size_t i = 1; i < ownership->rows.count; i++) {
		const struct hc_owner *row = &ownership->rows.items[i];
		HC_AUTO_TEXT label = {0};
		hc_owner_exact_label(row, &label);
		add_node(flame,
			 (struct hc_flame_node){
				 .parent = row->parent,
				 .name = hc_text_get(&label),
				 .owner = row,
				 .total = row->own,
				 .example =
					 row->own.count
						 ? hc_heap_get(analysis->heap, row->example).address
						 : 0});
	}
	if (causes->list.count)
		add_leaks(flame, analysis->heap, causes);
	struct hc_total doubtful =
		hc_heap_total(analysis->heap, hc_analysis_doubts(analysis)->leaked);
	if (doubtful.count)
		add_node(flame, (struct hc_flame_node){.name = "(leaked, but doubtful)",
						       .total = doubtful,
						       .leaked = doubtful.bytes});
	return add_up(flame);
}

// Callers merge by function; the innermost frame keeps its line.
static void add_site(struct hc_flame *flame, struct hc_map *children, const struct hc_sites *sites,
		     const struct hc_site_row *row)
{
	uint32_t at = 0;

	for (size_t depth = row->site->depth; depth--;) {
		const struct hc_site_frame *frame = hc_sites_frame(sites, row->site, depth);
		HC_AUTO_TEXT name = {0};
		if (depth && frame->is_runtime)
			continue;
		if (!depth && row->site->calls_library)
			hc_sites_describe(sites, row->site, &name);
		else if (depth && frame->function)
			hc_text_add(&name, frame->function);
		else
			hc_site_frame_describe(frame, &name);
		uint64_t *child = hc_map_at(
			children, (uint64_t)at << 32 | hc_names_add(&flame->strings, name.chars));
		if (!*child)
			*child = add_node(flame, (struct hc_flame_node){.parent = at,
									.name = name.chars,
									.example = row->example});
		at = *child;
	}
	hc_total_add(&flame->nodes.items[at].total, row->total);
	flame->nodes.items[at].leaked += row->leaked.bytes;
}

struct hc_flame *hc_flame_of_sites(struct hc_analysis *analysis)
{
	const struct hc_sites *sites = hc_analysis_sites(analysis);
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	HC_AUTO_MAP children = {0};

	if (!sites || !leaked)
		return NULL;
	struct hc_flame *flame = create();
	struct hc_site_rows grouped = hc_sites_group(sites, analysis->heap->used, leaked, false);
	HC_EACH(row, &grouped.rows)
		add_site(flame, &children, sites, row);
	// Under sampling, the estimates stand for the unrecorded blocks already.
	if (grouped.unrecorded.count && !hc_sites_tables(sites)->sample_interval)
		add_node(flame, (struct hc_flame_node){.name = "(no call stack)",
						       .total = grouped.unrecorded});
	free(grouped.rows.items);
	return add_up(flame);
}
