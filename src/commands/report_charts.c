#include "commands/report_charts.h"

#include <heapcore/analysis/flame.h>
#include <heapcore/analysis/occupancy.h>
#include <heapcore/analysis/timeline.h>
#include <heapcore/output/page.h>

enum {
	MOST_FLAME_NODES = 4000,
	MOST_ARENAS = 256,
	MOST_GROWTH_ROWS = 300
};

typedef HC_VEC(struct ranked {
	uint64_t bytes;
	size_t index;
}) ranking;

static int larger_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->bytes != b->bytes ? HC_COMPARE(b->bytes, a->bytes)
				    : HC_COMPARE(a->index, b->index);
}

static void keep_largest(ranking *order, size_t most)
{
	HC_SORT(order, larger_first);
	order->count = HC_MIN(order->count, most);
}

// No child outranks its parent, so the largest nodes still form a tree.
static void write_flame(struct hc_out *out, const char *key, const struct hc_flame *flame)
{
	HC_FREE_VEC ranking order = {0};
	HC_FREE uint32_t *places = hc_alloc(flame->nodes.count, sizeof(*places));

	HC_EACH(node, &flame->nodes)
		HC_PUSH(&order, {node->total.bytes, order.count});
	keep_largest(&order, MOST_FLAME_NODES);
	hc_json_array(out, key);
	HC_EACH(kept, &order) {
		const struct hc_flame_node *node = &flame->nodes.items[kept->index];
		places[kept->index] = kept - order.items;
		hc_json_object(out, NULL);
		hc_json_number(out, "parent", places[node->parent]);
		hc_page_name(out, "name", node->name);
		hc_json_total(out, node->total);
		hc_json_number(out, "own", node->own);
		hc_json_number(out, "leaked", node->leaked);
		hc_json_number(out, "branches", node->children);
		hc_json_address_or_null(out, "example", node->example);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_timeline(struct hc_analysis *analysis, struct hc_out *out)
{
	const struct hc_sites *sites = hc_analysis_sites(analysis);
	struct hc_timeline timeline;

	hc_timeline_of(sites, analysis->heap, &timeline);
	hc_json_object(out, "timeline");
	hc_json_number(out, "duration_us", timeline.duration);
	hc_json_bool(out, "sampled", hc_sites_tables(sites)->sample_interval);
	hc_json_array(out, "series");
	for (size_t i = 0; i < timeline.count; i++) {
		hc_json_object(out, NULL);
		hc_page_name(out, "name", timeline.series[i].name);
		hc_json_array(out, "bytes");
		for (size_t step = 0; step < HC_TIMELINE_STEPS; step++)
			hc_json_number(out, NULL, timeline.series[i].bytes[step]);
		hc_json_array_end(out);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_object_end(out);
}

void hc_report_flames(struct hc_analysis *analysis, struct hc_out *out)
{
	HC_AUTO(hc_flame) *owners = hc_flame_of_owners(analysis);
	HC_AUTO(hc_flame) *sites = hc_flame_of_sites(analysis);

	if (owners)
		write_flame(out, "owners", owners);
	if (!sites)
		return;
	write_flame(out, "sites", sites);
	write_timeline(analysis, out);
}

// Rounded up, so that one small block in a free stretch still shows.
static void write_percent(struct hc_out *out, uint64_t part, uint64_t whole)
{
	hc_json_number(out, NULL, (100 * part + whole - 1) / whole);
}

static void write_stretches(struct hc_out *out, const struct hc_occupancy *map, size_t arena)
{
	hc_json_array(out, "stretches");
	for (size_t i = map->first[arena]; i < map->first[arena + 1]; i++) {
		const struct hc_stretch *stretch = &map->stretches.items[i];
		hc_json_array(out, NULL);
		write_percent(out, stretch->used, stretch->size);
		write_percent(out, stretch->leaked, stretch->size);
		write_percent(out, stretch->resident, stretch->size);
		hc_json_array_end(out);
	}
	hc_json_array_end(out);
}

void hc_report_arenas(struct hc_analysis *analysis, const struct hc_memory *memory,
		      struct hc_out *out)
{
	const struct hc_heap *heap = analysis->heap;
	HC_AUTO(hc_occupancy) *map = hc_occupancy_create(analysis);
	HC_FREE_VEC ranking order = {0};

	if (!map)
		return;
	HC_EACH(arena, &heap->arenas)
		HC_PUSH(&order, {arena->size, order.count});
	keep_largest(&order, MOST_ARENAS);
	hc_json_number(out, "arena_count", heap->arenas.count);
	hc_json_number(out, "stretch_size", map->stretch_size);
	hc_json_array(out, "arenas");
	HC_EACH(kept, &order) {
		const struct hc_arena *arena = &heap->arenas.items[kept->index];
		const struct hc_arena_memory *figures = &memory->arenas[kept->index];
		hc_json_object(out, NULL);
		hc_json_address(out, "address", arena->address);
		hc_json_bool(out, "main", arena->is_main);
		hc_json_number(out, "size", arena->size);
		hc_json_number(out, "used", figures->used.bytes);
		hc_json_number(out, "trimmable", figures->trimmable);
		hc_json_number(out, "threads", arena->tids.count);
		write_stretches(out, map, kept->index);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_moment(struct hc_out *out, const struct hc_diff *diff, size_t at,
			 const char *path)
{
	uint64_t anchored = 0, leaked = 0;

	HC_EACH(row, &diff->rows)
		if (row->kind == HC_MEMORY_ALLOCATIONS)
			*(row->is_leaked ? &leaked : &anchored) += row->totals[at].bytes;
	hc_json_object(out, NULL);
	hc_page_name(out, "name", hc_base_name(path));
	hc_json_number(out, "anchored", anchored);
	hc_json_number(out, "leaked", leaked);
	hc_json_object_end(out);
}

static void write_growth_row(struct hc_out *out, const struct hc_diff *diff,
			     const struct hc_diff_row *row, bool with_contents)
{
	hc_json_object(out, NULL);
	hc_page_name(out, "name", row->name);
	hc_json_number_or_null(out, "fill", with_contents ? row->fill : 0);
	hc_json_string(out, "trend", hc_trend_name(row->trend));
	hc_json_bool(out, "leaked", row->is_leaked);
	hc_json_signed(out, "growth", row->growth);
	hc_json_number(out, "count", row->totals[diff->snapshot_count - 1].count);
	hc_json_array(out, "bytes");
	for (size_t at = 0; at < diff->snapshot_count; at++)
		hc_json_number(out, NULL, row->totals[at].bytes);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

void hc_report_growth(const struct hc_session *session, const struct hc_diff *diff,
		      struct hc_out *out)
{
	HC_FREE_VEC ranking order = {0};
	struct hc_diff_sums sums = hc_diff_sum(diff);

	HC_EACH(row, &diff->rows)
		HC_PUSH(&order, {row->totals[diff->snapshot_count - 1].bytes + llabs(row->growth),
				 order.count});
	keep_largest(&order, MOST_GROWTH_ROWS);
	hc_json_object(out, "growth");
	hc_json_number(out, "growing", (sums.used > 0 ? sums.growing : 0) + sums.outside);
	hc_json_array(out, "moments");
	for (size_t at = 0; at < diff->snapshot_count; at++)
		write_moment(out, diff, at, diff->moments[at].source);
	hc_json_array_end(out);
	hc_json_number(out, "row_count", diff->rows.count);
	hc_json_array(out, "rows");
	HC_EACH(kept, &order)
		write_growth_row(out, diff, &diff->rows.items[kept->index],
				 session->settings->with_contents);
	hc_json_array_end(out);
	hc_json_object_end(out);
}
