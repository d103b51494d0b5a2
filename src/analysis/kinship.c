#include "analysis/kinship.h"

#include "analysis/owning.h"

#include <heapcore/util/work.h>

#include <inttypes.h>

// Without a type, a larger block is taken for an array.
enum {
	LARGEST_STRUCT = 512,
	LARGEST_CACHED_OFFSET = 4096
};
// An index among the ways, or one of these.
enum {
	NO_WAY,
	WITHIN_CONTAINER,
	STALE_WORD
};

struct way {
	uint32_t member, declared_type;
};

struct finder {
	const struct hc_naming *naming;
	const struct hc_types *types;
	struct hc_names *strings;
	uint32_t *dominator_of, *way_of;
	HC_VEC(struct way) ways;
	struct hc_map way_by_offset, way_by_text, type_by_name, kind_by_key, counted;
	struct hc_text text;
};

static uint32_t add_way(struct finder *finder, const char *member, const char *declared_type)
{
	struct way way = {hc_names_add(finder->strings, member),
			  declared_type ? hc_names_add(finder->strings, declared_type) : 0};
	uint64_t *index =
		hc_map_at(&finder->way_by_text, (uint64_t)way.member << 32 | way.declared_type);

	if (!*index) {
		*index = finder->ways.count;
		HC_PUSH(&finder->ways, way);
	}
	return *index;
}

static uint32_t name_way(struct finder *finder, hc_id source, uint64_t offset, bool is_array)
{
	struct hc_allocation allocation = hc_heap_get(finder->types->roots->heap, source);

	hc_text_truncate(&finder->text, 0);
	if (hc_dwarf_member(finder->naming->dwarf, &allocation, offset, &finder->text)) {
		hc_merge_indexes(&finder->text);
		return add_way(finder, hc_text_get(&finder->text),
			       hc_dwarf_member_type(finder->naming->dwarf));
	}
	hc_text_printf(&finder->text, is_array ? "[*]" : "+0x%" PRIx64, offset);
	return add_way(finder, finder->text.chars, NULL);
}

static uint32_t way_of_link(struct finder *finder, const struct hc_link *link)
{
	const struct hc_types *types = finder->types;
	uint64_t container = hc_types_holder(types, link->target);

	if (container && container == hc_types_holder(types, link->source))
		return WITHIN_CONTAINER;
	const struct hc_type *type = hc_types_of(types, link->source);
	const struct hc_pattern *pattern = hc_types_pattern(types, link->source);
	bool is_described = type->details != NULL;
	bool is_array = pattern ? !pattern->is_node
				: type->source != HC_SOURCE_VTABLE &&
					  hc_range_size(link->source_range) > LARGEST_STRUCT;
	// Without DWARF, a container is known by its first word, whichever one points.
	uint64_t slot = !is_described && hc_range_has(link->source_range, container) ? container
										     : link->slot;
	uint64_t offset = is_array && !is_described ? 0 : slot - link->source_range.start;
	if (offset >= LARGEST_CACHED_OFFSET)
		return name_way(finder, link->source, offset, is_array);
	uint64_t key = (uint64_t)types->labels[link->source] << 32 | offset << 1 | is_array;
	uint64_t *way = hc_map_at(&finder->way_by_offset, key);
	if (!*way)
		*way = name_way(finder, link->source, offset, is_array);
	return *way;
}

static void note_links(void *context, const struct hc_link *links, size_t count)
{
	struct finder *finder = context;
	bool weak[HC_LINK_BATCH];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&finder->dominator_of[links[i].target]);
	hc_weigh_links(finder->types->roots->heap, &finder->types->idle_words, links, count, weak);
	for (size_t i = 0; i < count; i++) {
		if (finder->dominator_of[links[i].target] != links[i].source)
			continue;
		__builtin_prefetch(&finder->types->holders[links[i].target]);
		__builtin_prefetch(&finder->way_of[links[i].target]);
	}
	for (const struct hc_link *link = links; link < links + count; link++) {
		if (finder->dominator_of[link->target] != link->source)
			continue;
		finder->way_of[link->target] =
			weak[link - links] ? STALE_WORD : way_of_link(finder, link);
		// A weak link names the way only until a better one comes.
		if (!weak[link - links] && hc_link_owns(finder->types, link))
			finder->dominator_of[link->target] = HC_NO_ID;
	}
}

// Memory that several roots hold directly is named after the first few of them.
static void note_grips(struct finder *finder, const struct hc_dominance *dominance)
{
	enum {
		MOST_NAMED = 3
	};
	char *const *strings = dominance->strings.list.items;
	size_t id_count = finder->types->roots->heap->count, named = 0;

	HC_EACH(grip, &dominance->grips) {
		bool is_first = grip == dominance->grips.items || grip[-1].target != grip->target;
		uint32_t dominator = finder->dominator_of[grip->target];
		if (dominator == id_count + grip->holder && !finder->way_of[grip->target])
			finder->way_of[grip->target] =
				add_way(finder, strings[grip->member],
					grip->type ? strings[grip->type] : NULL);
		if (dominator != HC_NO_ID || (!is_first && grip[-1].holder == grip->holder))
			continue;
		named = is_first ? 1 : named + 1;
		hc_text_truncate(&finder->text, is_first ? 0 : finder->text.length);
		if (named <= MOST_NAMED)
			hc_text_printf(&finder->text, "%s%s", is_first ? "held by " : ", ",
				       strings[dominance->holders.items[grip->holder].name]);
		HC_FREE char *holders =
			hc_format("%s%s", finder->text.chars,
				  named == 1 || named > MOST_NAMED ? " and others" : "");
		finder->way_of[grip->target] = add_way(finder, holders, NULL);
	}
}

static uint32_t intern_type(struct finder *finder, const char *name)
{
	uint64_t *index = hc_map_at(&finder->type_by_name, (uintptr_t)name);

	if (!*index)
		*index = hc_names_add(finder->strings, name);
	return *index;
}

static struct hc_kin kin_of(struct finder *finder, const struct hc_allocation *allocation,
			    uint32_t way_index)
{
	const struct hc_type *type = hc_types_of(finder->types, allocation->id);
	const struct hc_pattern *pattern = hc_types_pattern(finder->types, allocation->id);
	struct way way = finder->ways.items[way_index];
	struct hc_kin kin = {.member = way.member,
			     .is_container = hc_types_holder(finder->types, allocation->id),
			     .is_node = pattern && pattern->is_node,
			     .follows_container = way_index == WITHIN_CONTAINER,
			     .is_indirect = way_index == NO_WAY,
			     .is_stale = way_index == STALE_WORD};

	// A header points at several of its container's blocks.
	if (kin.is_container && pattern && !kin.follows_container &&
	    (pattern->is_node || pattern->owning_words || strstr(pattern->name, "Buckets") ||
	     strstr(pattern->name, "Deque")))
		kin.is_secondary = (*hc_map_at(&finder->counted,
					       hc_types_holder(finder->types, allocation->id)))++;
	if (kin.is_container && way.declared_type)
		kin.type = way.declared_type;
	else if (pattern)
		kin.type = intern_type(finder, hc_pattern_container(pattern));
	else if (type->source >= HC_SOURCE_GUESS)
		kin.type = intern_type(finder, type->name);
	else
		kin.size = allocation->size;
	return kin;
}

struct hc_kinship hc_kinship_find(const struct hc_naming *naming,
				  const struct hc_dominance *dominance, const uint64_t *anchored,
				  struct hc_names *strings)
{
	const struct hc_roots *roots = naming->types->roots;
	const struct hc_dominators *tree = &dominance->tree;
	size_t count = roots->heap->count;
	struct finder finder = {.naming = naming,
				.types = naming->types,
				.strings = strings,
				.dominator_of = hc_alloc_table(count, sizeof(uint32_t)),
				.way_of = hc_alloc_table(count, sizeof(uint32_t))};
	struct hc_kinship kinship = {.kind_of = finder.way_of};

	HC_PUSH(&finder.ways, {0});
	HC_PUSH(&finder.ways, {0});
	HC_PUSH(&finder.ways, {hc_names_add(strings, "(by a word that looks stale)"), 0});
	memset(finder.dominator_of, 0xff, count * sizeof(uint32_t));
	for (size_t at = 1; at < tree->count; at++)
		if (tree->nodes[at] < count)
			finder.dominator_of[tree->nodes[at]] = tree->nodes[tree->dominators[at]];
	note_grips(&finder, dominance);
	hc_progress_begin("naming the owners", count);
	for (size_t from = 0; from < count && !hc_cancelled(); from += HC_BLOCK_IDS) {
		hc_scan_links(roots, anchored, from, HC_MIN(from + HC_BLOCK_IDS, count), note_links,
			      &finder);
		hc_progress_add(HC_BLOCK_IDS);
	}
	HC_EACH_ALLOCATION(allocation, roots->heap, anchored, 0, count) {
		uint32_t way = finder.way_of[allocation.id];
		struct hc_kin kin = kin_of(&finder, &allocation, way);
		uint64_t key = hc_hash_mix(
			hc_hash_mix(way, (uint64_t)kin.type << 34 | kin.is_secondary << 2 |
						 kin.is_container << 1 | kin.is_node),
			kin.size);
		uint64_t *kind = hc_map_at(&finder.kind_by_key, key);
		if (!*kind) {
			HC_PUSH(&kinship.kinds, kin);
			*kind = kinship.kinds.count;
		}
		kinship.kind_of[allocation.id] = *kind - 1;
	}
	free(finder.dominator_of);
	free(finder.ways.items);
	free(finder.text.chars);
	hc_map_deinit(&finder.way_by_offset);
	hc_map_deinit(&finder.way_by_text);
	hc_map_deinit(&finder.type_by_name);
	hc_map_deinit(&finder.kind_by_key);
	hc_map_deinit(&finder.counted);
	return kinship;
}
