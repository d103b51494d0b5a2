#include "commands/report_charts.h"

#include "commands/ranking.h"
#include "commands/report_blocks.h"
#include "commands/top_table.h"

#include <heapcore/analysis/flame.h>
#include <heapcore/analysis/occupancy.h>
#include <heapcore/analysis/timeline.h>
#include <heapcore/heap/allocator.h>
#include <heapcore/output/page.h>

enum {
	MOST_FLAME_NODES = 4000,
	MOST_FLAME_ORIGINS = 40,
	MOST_ARENAS = 256
};

// The other names that a reader may know a row by, and search for: its path, as growth shows it,
// and "Page.html" for a member.
static void write_owner(struct hc_analysis *analysis, const struct hc_owner *row, bool with_origin,
			struct hc_out *out)
{
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);
	const struct hc_owner *parent = &ownership->rows.items[row->parent];
	HC_AUTO_TEXT path = {0};

	if (row->parent) {
		hc_owner_short_path(ownership, NULL, row, &path);
		hc_page_name(out, "path", path.chars);
	} else {
		hc_json_bool(out, "probable", hc_owner_is_probable(row));
	}
	if (parent->type && row->first_step == HC_STEP_FIELD) {
		HC_FREE char *member = hc_format("%s%s", parent->type, row->name);
		hc_page_name(out, "member", member);
	}
	if (with_origin)
		hc_report_maker(out, NULL, hc_owner_origin(analysis, row));
}

static void write_cycle(const struct hc_cause *cause, struct hc_out *out)
{
	hc_json_array(out, "cycle");
	HC_EACH(step, &cause->steps) {
		HC_FREE char *name =
			step->block ? hc_format("%s%s", step->block, step->member) : NULL;
		hc_page_name(out, NULL, name ? name : "...");
	}
	hc_json_array_end(out);
}

// No child outranks its parent, so the largest nodes still form a tree.
static void write_flame(struct hc_analysis *analysis, struct hc_out *out, const char *key,
			const struct hc_flame *flame)
{
	HC_FREE_VEC hc_ranking order = {0};
	HC_FREE uint32_t *places = hc_alloc(flame->nodes.count, sizeof(*places));

	HC_EACH(node, &flame->nodes)
		HC_PUSH(&order, {node->total.bytes, order.count});
	hc_ranking_keep_largest(&order, MOST_FLAME_NODES);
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
		if (node->owner)
			write_owner(analysis, node->owner, kept - order.items < MOST_FLAME_ORIGINS,
				    out);
		if (node->cause && node->cause->is_cycle)
			write_cycle(node->cause, out);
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
		write_flame(analysis, out, "owners", owners);
	if (!sites)
		return;
	write_flame(analysis, out, "sites", sites);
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
		if (stretch->unreadable)
			write_percent(out, stretch->unreadable, stretch->size);
		hc_json_array_end(out);
	}
	hc_json_array_end(out);
}

static const char *allocator_of(const struct hc_heap *heap, size_t arena)
{
	HC_EACH(allocator, &heap->allocators)
		if (arena - allocator->first_arena < allocator->own->arenas.count)
			return allocator->ops->name;
	return "malloc";
}

void hc_report_arenas(struct hc_analysis *analysis, const struct hc_memory *memory,
		      struct hc_out *out)
{
	const struct hc_heap *heap = analysis->heap;
	HC_AUTO(hc_occupancy) *map = hc_occupancy_create(analysis);
	HC_FREE_VEC hc_ranking order = {0};

	if (!map)
		return;
	for (size_t i = 0; i < heap->arenas.count; i++)
		if (map->first[i + 1] > map->first[i])
			HC_PUSH(&order, {heap->arenas.items[i].size, i});
	hc_json_number(out, "arena_count", order.count);
	hc_ranking_keep_largest(&order, MOST_ARENAS);
	hc_json_number(out, "stretch_size", map->stretch_size);
	hc_json_array(out, "arenas");
	HC_EACH(kept, &order) {
		const struct hc_arena *arena = &heap->arenas.items[kept->index];
		const struct hc_arena_memory *figures = &memory->arenas[kept->index];
		hc_json_object(out, NULL);
		hc_json_address(out, "address", arena->address);
		hc_json_string(out, "allocator", allocator_of(heap, kept->index));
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
