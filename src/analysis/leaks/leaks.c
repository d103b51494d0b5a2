// Only owning references join allocations here. Otherwise one stale word would chain unrelated
// leaks together, and the back links of any lost std::map would make it a cycle.
#include <heapcore/analysis/leaks.h>

#include "analysis/leaks/cause_text.h"
#include "analysis/leaks/likely_sites.h"
#include <heapcore/analysis/owning.h>

#include <heapcore/analysis/blind_spots.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/analysis/resident.h>
#include <heapcore/graph/components.h>
#include <heapcore/util/work.h>

// Strings come in any size; beyond this many sizes they are one cause.
enum {
	MOST_TEXT_SIZES = 4
};

// Marks an entry of `chiefs` as the index of a cause.
enum {
	IS_CHIEF = 1U << 31
};

struct finder {
	struct hc_analysis *analysis;
	const struct hc_naming *naming;
	const struct hc_heap *heap;
	const struct hc_sites *sites;
	const struct hc_doubts *doubts;
	const struct hc_edges *edges;
	const uint32_t *components;
	uint64_t *taken;
	hc_u32s found, own; // of the instance in hand: all of it, and its root or cycle
	uint64_t untouched; // likewise
	struct hc_map index_of, alike;
	struct hc_causes *causes;
	hc_u32s texts;	  // for each cause, how many of its roots hold plain text
	bool lends_sites; // after attaching
	struct hc_site_offers offers;
};

// A bitmap by component, counted from the top, of those that another one points into.
static uint64_t *find_held_components(const struct finder *finder, const uint64_t *members)
{
	uint64_t *held = hc_bitmap_create(finder->heap->count);

	HC_EACH_BIT(id, members, finder->heap->count) {
		struct hc_edge_list list = hc_edges_from(finder->edges, id);
		HC_EACH(edge, &list)
			if (*edge < HC_WEAK && finder->components[*edge] != finder->components[id])
				hc_bit_set(held, UINT32_MAX - finder->components[*edge]);
	}
	return held;
}

static struct hc_total collect_instance(struct finder *finder, hc_id start)
{
	struct hc_total total = {0};

	finder->found.count = finder->own.count = finder->untouched = 0;
	hc_bit_set(finder->taken, start);
	HC_PUSH(&finder->found, start);
	for (size_t i = 0; i < finder->found.count && !hc_cancelled(); i++) {
		hc_id id = finder->found.items[i];
		struct hc_edge_list list = hc_edges_from(finder->edges, id);
		struct hc_allocation block = hc_heap_get(finder->heap, id);
		hc_total_add(&total, (struct hc_total){1, block.size});
		finder->untouched += block.size - hc_resident_bytes(finder->analysis, &block);
		if (finder->components[id] == finder->components[start])
			HC_PUSH(&finder->own, id);
		HC_EACH(edge, &list) {
			if (*edge & HC_WEAK || hc_bit_test(finder->taken, *edge))
				continue;
			hc_bit_set(finder->taken, *edge);
			HC_PUSH(&finder->found, *edge);
		}
	}
	return total;
}

static const struct hc_label *type_of(const struct finder *finder, hc_id id)
{
	const struct hc_label *label = hc_naming_label(finder->naming, id);

	return hc_label_type(label) ? label : NULL;
}

static const struct hc_label *sure_type_of(const struct finder *finder, hc_id id)
{
	const struct hc_label *label = type_of(finder, id);

	return label && label->confidence == HC_SURE_TYPE ? label : NULL;
}

static uint64_t likeness_of(const struct finder *finder, const struct hc_allocation *member)
{
	const struct hc_label *type = type_of(finder, member->id);

	return type ? (uintptr_t)type->name : member->size;
}

// How many of the cycle in hand are like this member, up to a few: two are no series yet.
static uint64_t count_alike(const struct finder *finder, const struct hc_allocation *member)
{
	const uint64_t *count = hc_map_find(&finder->alike, likeness_of(finder, member));

	return count && *count > 2 ? *count : 1;
}

// The member that names a cycle. The choice must not depend on addresses, or alike cycles would
// not merge: an object before a container's block, the head of a list before its many links, a
// named one, a larger one, then by name.
static bool is_chief_over(const struct finder *finder, const struct hc_allocation *a,
			  const struct hc_allocation *b)
{
	const struct hc_label *a_type = sure_type_of(finder, a->id);
	const struct hc_label *b_type = sure_type_of(finder, b->id);
	int order = HC_COMPARE(!hc_naming_in_container(finder->naming, a->id),
			       !hc_naming_in_container(finder->naming, b->id));

	order = order ?: HC_COMPARE(count_alike(finder, b), count_alike(finder, a));
	order = order ? order
		      : HC_COMPARE(a_type && !hc_starts_with(a_type->name, "std::"),
				   b_type && !hc_starts_with(b_type->name, "std::"));
	// malloc sometimes adds a granule, so named blocks go by name unless they differ by more.
	if (!order && a_type && b_type && a->size < 2 * b->size && b->size < 2 * a->size)
		order = strcmp(b_type->name, a_type->name);
	order = order ? order : HC_COMPARE(a->size, b->size);
	return order ? order > 0 : a->id < b->id;
}

static uint64_t key_of(const struct hc_cause *cause, uint8_t fill)
{
	uint64_t key = hc_hash_mix(cause->is_cycle, cause->doubt_kind);

	key = hc_hash_mix(key, cause->site ? cause->site->index + 1 : 0);
	if (cause->type)
		return hc_hash_mix(key, (uintptr_t)cause->type->name);
	return hc_hash_mix(hc_hash_mix(key, cause->size), cause->site ? 0 : fill);
}

static void merge(struct hc_cause *into, const struct hc_cause *more)
{
	into->instances += more->instances;
	into->untouched += more->untouched;
	into->size = into->size == more->size ? more->size : 0;
	hc_total_add(&into->total, more->total);
	HC_EACH(root, &more->roots)
		HC_PUSH(&into->roots, *root);
}

static void add_instance(struct finder *finder, hc_id start)
{
	struct hc_total total = collect_instance(finder, start);
	struct hc_allocation chief = hc_heap_get(finder->heap, start);

	for (size_t i = 0; finder->own.count > 2 && i < finder->own.count; i++) {
		struct hc_allocation member = hc_heap_get(finder->heap, finder->own.items[i]);
		++*hc_map_at(&finder->alike, likeness_of(finder, &member));
	}
	HC_EACH(id, &finder->own) {
		struct hc_allocation rival = hc_heap_get(finder->heap, *id);
		chief = is_chief_over(finder, &rival, &chief) ? rival : chief;
	}
	hc_map_deinit(&finder->alike);
	HC_EACH(id, &finder->found)
		finder->causes->chiefs[*id] = chief.id;
	if (total.count > 1)
		HC_PUSH(&finder->causes->instances, {chief.id, total});
	struct hc_cause instance = {.is_cycle = finder->own.count > 1 ||
						hc_offset_holding_itself(finder->heap, &chief) <
							chief.size,
				    .type = type_of(finder, chief.id),
				    .size = chief.size,
				    .site = hc_sites_of(finder->sites, chief.id),
				    .doubt_kind = hc_doubt_of(finder->doubts, chief.id),
				    .example = chief.id};
	uint8_t fill = instance.type ? 0 : hc_fill_byte(&chief);
	uint64_t *index = hc_map_at(&finder->index_of, key_of(&instance, fill));
	if (!*index) {
		HC_PUSH(&finder->causes->list, instance);
		HC_PUSH(&finder->texts, 0);
		*index = finder->causes->list.count;
	}
	instance.instances = 1;
	instance.total = total;
	instance.untouched = finder->untouched;
	instance.roots = finder->own;
	merge(&finder->causes->list.items[*index - 1], &instance);
	bool is_text = !instance.type && !fill && !instance.is_cycle &&
		       hc_contents_of(finder->heap, &chief) == HC_CONTENTS_TEXT;
	finder->texts.items[*index - 1] += is_text;
	hc_total_add(&finder->causes->total, total);
	if (finder->lends_sites && instance.site)
		hc_site_offers_add(&finder->offers, &instance, fill, is_text);
}

static void merge_texts(struct finder *finder)
{
	struct hc_cause *causes = finder->causes->list.items;
	HC_AUTO_MAP sizes = {0};
	HC_AUTO_MAP kept_at = {0};
	size_t kept = 0;

	for (int is_merging = 0; is_merging < 2; is_merging++) {
		for (size_t i = 0; i < finder->texts.count; i++) {
			uint64_t key =
				key_of(&(struct hc_cause){.site = causes[i].site,
							  .doubt_kind = causes[i].doubt_kind},
				       0);
			bool is_text = finder->texts.items[i] == causes[i].instances;
			if (!is_merging) {
				*hc_map_at(&sizes, key) += is_text;
				continue;
			}
			bool joins = is_text && *hc_map_at(&sizes, key) >
							(causes[i].site ? 1 : MOST_TEXT_SIZES);
			if (joins && *hc_map_at(&kept_at, key)) {
				merge(&causes[*hc_map_at(&kept_at, key) - 1], &causes[i]);
				free(causes[i].roots.items);
				continue;
			}
			causes[kept++] = causes[i];
			if (joins)
				*hc_map_at(&kept_at, key) = kept;
		}
	}
	finder->causes->list.count = kept;
}

static int larger_first(const void *left, const void *right)
{
	const struct hc_cause *a = left, *b = right;

	return a->total.bytes != b->total.bytes ? HC_COMPARE(b->total.bytes, a->total.bytes)
						: HC_COMPARE(a->example, b->example);
}

static void link_chiefs_to_causes(struct hc_causes *causes)
{
	for (uint32_t i = 0; i < causes->list.count; i++)
		HC_EACH(root, &causes->list.items[i].roots)
			if (causes->chiefs[*root] == *root)
				causes->chiefs[*root] = IS_CHIEF | i;
}

const struct hc_cause *hc_cause_of(const struct hc_causes *causes, hc_id member, hc_id *chief)
{
	*chief = causes->chiefs[member] & IS_CHIEF ? member : causes->chiefs[member];
	return &causes->list.items[causes->chiefs[*chief] & ~IS_CHIEF];
}

struct hc_total hc_cause_instance_total(const struct hc_causes *causes, hc_id id)
{
	size_t after = HC_COUNT_UP_TO(&causes->instances, id);

	return after && causes->instances.items[after - 1].chief == id
		       ? causes->instances.items[after - 1].total
		       : (struct hc_total){0};
}

static void find_causes(struct finder *finder, const uint64_t *members)
{
	HC_AUTO(hc_edges) *edges = hc_owning_edges_among(finder->naming, members);
	HC_FREE_TABLE uint32_t *components = edges ? hc_components(edges, members) : NULL;

	if (!components || hc_cancelled())
		return;
	finder->edges = edges;
	finder->components = components;
	finder->taken = hc_bitmap_create(finder->heap->count);
	finder->causes->chiefs = hc_alloc_table(finder->heap->count, sizeof(uint32_t));
	HC_FREE uint64_t *held = find_held_components(finder, members);
	HC_EACH_BIT(id, members, finder->heap->count)
		if (!hc_bit_test(finder->taken, id) &&
		    !hc_bit_test(held, UINT32_MAX - components[id]) && !hc_cancelled())
			add_instance(finder, id);
	merge_texts(finder);
	if (finder->lends_sites)
		hc_site_offers_lend(&finder->offers, finder->heap, finder->causes);
	HC_SORT(&finder->causes->list, larger_first);
	HC_SORT(&finder->causes->instances, hc_compare_u64);
	link_chiefs_to_causes(finder->causes);
	HC_EACH(cause, &finder->causes->list) {
		if (hc_cancelled())
			break;
		cause->doubt = hc_doubt_reason(finder->doubts, cause->example);
		hc_cause_describe(finder->naming, edges, components, cause);
	}
}

struct hc_causes *hc_causes_find(struct hc_analysis *analysis, const uint64_t *members)
{
	HC_AUTO(hc_causes) *causes = HC_NEW(struct hc_causes);

	if (!hc_bitmap_count(members, analysis->heap->count))
		return HC_TAKE(causes);
	struct finder finder = {.analysis = analysis,
				.heap = analysis->heap,
				.sites = hc_analysis_sites(analysis),
				.doubts = hc_analysis_doubts(analysis),
				.causes = causes};
	finder.lends_sites = finder.sites && hc_sites_tables(finder.sites)->is_attached;
	finder.naming = hc_analysis_types_of(analysis, members);
	if (!hc_cancelled())
		find_causes(&finder, members);
	free(finder.taken);
	free(finder.found.items);
	free(finder.own.items);
	free(finder.texts.items);
	hc_map_deinit(&finder.index_of);
	hc_map_deinit(&finder.offers.by_looks);
	return hc_cancelled() ? NULL : HC_TAKE(causes);
}

void hc_causes_destroy(struct hc_causes *causes)
{
	if (!causes)
		return;
	HC_EACH(cause, &causes->list) {
		free(cause->roots.items);
		free(cause->name);
		free(cause->cycle);
		free(cause->sample);
		HC_EACH(step, &cause->steps) {
			free(step->block);
			free(step->member);
		}
		free(cause->steps.items);
	}
	free(causes->list.items);
	free(causes->instances.items);
	hc_free_table(causes->chiefs);
	free(causes);
}

static void destroy_causes(void *causes)
{
	hc_causes_destroy(causes);
}

static void *build_leak_causes(struct hc_analysis *analysis)
{
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);

	if (!doubts)
		return NULL;
	HC_FREE uint64_t *lost =
		hc_bitmap_copy(hc_analysis_leaked(analysis), analysis->heap->count);
	hc_bitmap_subtract(lost, doubts->leaked, analysis->heap->count);
	struct hc_causes *causes = hc_causes_find(analysis, lost);
	if (causes && causes->total.count)
		hc_note_kernel_pointers(analysis);
	return causes;
}

const struct hc_causes *hc_analysis_leak_causes(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_leak_causes, destroy_causes};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_doubtful_causes(struct hc_analysis *analysis)
{
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);

	if (!doubts)
		return NULL;
	HC_FREE uint64_t *both = hc_bitmap_copy(doubts->anchored, analysis->heap->count);
	hc_bitmap_unite(both, doubts->leaked, analysis->heap->count);
	return hc_causes_find(analysis, both);
}

const struct hc_causes *hc_analysis_doubtful_causes(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_doubtful_causes, destroy_causes};

	return hc_analysis_stage(analysis, &stage);
}

const struct hc_causes *hc_analysis_causes_with(struct hc_analysis *analysis, hc_id leaked)
{
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);

	return doubts && hc_bit_test(doubts->leaked, leaked) ? hc_analysis_doubtful_causes(analysis)
							     : hc_analysis_leak_causes(analysis);
}
