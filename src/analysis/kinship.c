// Two passes in address order: the first names the link by which each allocation hangs from its
// dominator, and the second numbers the distinct kinds. Threads remember what they have seen, and
// take the lock only for what is new. The numbers depend on timing, but no answer does.
#include "analysis/kinship.h"

#include "analysis/owning.h"

#include <heapcore/util/work.h>

#include <inttypes.h>
#include <pthread.h>

// Without a type, a larger block is taken for an array.
enum {
	LARGEST_STRUCT = 512,
	LARGEST_CACHED_OFFSET = 4096
};
// An index among the ways, or one of these; and a flag beside it.
enum {
	NO_WAY,
	WITHIN_CONTAINER,
	STALE_WORD,
	SECONDARY = 1 << 30
};

struct way {
	uint32_t member, declared_type;
};

struct finder {
	const struct hc_naming *naming;
	const struct hc_types *types;
	const uint64_t *anchored;
	uint32_t *dominator_of, *way_of;
	struct hc_map seen[HC_MAX_THREADS];

	pthread_mutex_t lock;
	struct hc_names *strings;
	HC_VEC(struct way) ways;
	struct hc_map way_by_text, kind_by_key;
	struct hc_text text;
	struct hc_kinship kinship;
};

struct block {
	struct finder *finder;
	struct hc_map *seen;
	uint64_t last_container;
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
	const char *declared_type = NULL;

	pthread_mutex_lock(&finder->lock);
	hc_text_truncate(&finder->text, 0);
	if (hc_dwarf_member(finder->naming->dwarf, &allocation, offset, &finder->text))
		declared_type = hc_dwarf_member_type(finder->naming->dwarf);
	else
		hc_text_printf(&finder->text, is_array ? "[*]" : "+0x%" PRIx64, offset);
	hc_merge_indexes(&finder->text);
	uint32_t way = add_way(finder, hc_text_get(&finder->text), declared_type);
	pthread_mutex_unlock(&finder->lock);
	return way;
}

static uint32_t way_of_link(struct block *block, const struct hc_link *link)
{
	const struct hc_types *types = block->finder->types;
	uint64_t container = hc_types_holder(types, link->target);

	if (container && container == hc_types_holder(types, link->source))
		return WITHIN_CONTAINER;
	uint32_t flag = container && container == block->last_container ? SECONDARY : 0;
	block->last_container = container;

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
		return name_way(block->finder, link->source, offset, is_array) | flag;
	uint64_t *way = hc_map_at(block->seen, (uint64_t)types->labels[link->source] << 32 |
						       offset << 1 | is_array);
	if (!*way)
		*way = name_way(block->finder, link->source, offset, is_array);
	return *way | flag;
}

// Only the thread that scans an allocation's dominator writes its way.
static void note_links(void *context, const struct hc_link *links, size_t count)
{
	struct block *block = context;
	struct finder *finder = block->finder;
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
		uint32_t *way = &finder->way_of[link->target];
		if (finder->dominator_of[link->target] == link->source &&
		    (*way == NO_WAY || *way == STALE_WORD))
			*way = weak[link - links] ? STALE_WORD : way_of_link(block, link);
	}
}

static void note_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct finder *finder = context;

	hc_scan_links(finder->types->roots, finder->anchored, from, to, note_links,
		      &(struct block){finder, &finder->seen[worker], 0});
}

// Memory that several roots hold directly is named after the first few of them.
static void note_shared_grips(struct finder *finder, const struct hc_dominance *dominance,
			      const struct hc_grip *first, const struct hc_grip *end)
{
	enum {
		MOST_NAMED = 3
	};
	size_t named = 0;

	hc_text_truncate(&finder->text, 0);
	for (const struct hc_grip *grip = first; grip < end; grip++)
		if ((grip == first || grip[-1].holder != grip->holder) && ++named <= MOST_NAMED)
			hc_text_printf(&finder->text, "%s%s", named == 1 ? "held by " : ", ",
				       dominance->strings.list
					       .items[dominance->holders.items[grip->holder].name]);
	hc_text_add(&finder->text, named == 1 || named > MOST_NAMED ? " and others" : "");
	finder->way_of[first->target] = add_way(finder, finder->text.chars, NULL);
}

static void note_grips(struct finder *finder, const struct hc_dominance *dominance)
{
	char *const *strings = dominance->strings.list.items;
	size_t id_count = finder->types->roots->heap->count;
	HC_AUTO_MAP containers = {0};

	HC_EACH(grip, &dominance->grips) {
		uint32_t dominator = finder->dominator_of[grip->target];
		uint64_t container = hc_types_holder(finder->types, grip->target);
		const struct hc_grip *end = grip;
		if (finder->way_of[grip->target])
			continue;
		if (dominator == id_count + grip->holder)
			finder->way_of[grip->target] =
				add_way(finder, strings[grip->member],
					grip->type ? strings[grip->type] : NULL) |
				(container && (*hc_map_at(&containers, container))++ ? SECONDARY
										     : 0);
		if (dominator != HC_NO_ID)
			continue;
		while (end < dominance->grips.items + dominance->grips.count &&
		       end->target == grip->target)
			end++;
		note_shared_grips(finder, dominance, grip, end);
	}
}

static struct hc_kin kin_of(struct finder *finder, const struct hc_allocation *allocation,
			    uint32_t flagged_way)
{
	const struct hc_type *type = hc_types_of(finder->types, allocation->id);
	const struct hc_pattern *pattern = hc_types_pattern(finder->types, allocation->id);
	uint32_t way_index = flagged_way & ~SECONDARY;
	struct way way = finder->ways.items[way_index];
	struct hc_kin kin = {.member = way.member,
			     .is_guess = type->source == HC_SOURCE_GUESS,
			     .is_container = hc_types_holder(finder->types, allocation->id),
			     .is_node = pattern && pattern->is_node,
			     .is_secondary = flagged_way & SECONDARY,
			     .follows_container = way_index == WITHIN_CONTAINER,
			     .is_stale = way_index == STALE_WORD,
			     .is_indirect = way_index == NO_WAY};

	if (kin.is_container && way.declared_type)
		kin.type = way.declared_type;
	else if (pattern)
		kin.type = hc_names_add(finder->strings, hc_pattern_container(pattern));
	else if (type->source >= HC_SOURCE_GUESS)
		kin.type = hc_names_add(finder->strings, type->name);
	else
		kin.size = allocation->size;
	return kin;
}

static void classify_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct finder *finder = context;
	const struct hc_types *types = finder->types;

	HC_EACH_ALLOCATION(allocation, types->roots->heap, finder->anchored, from, to) {
		hc_id id = allocation.id;
		bool has_name = types->holders[id] >> HC_HOLDER_BITS ||
				hc_types_of(types, id)->source >= HC_SOURCE_GUESS;
		uint64_t key = hc_hash_mix((uint64_t)finder->way_of[id] << 32 | types->labels[id],
					   (has_name ? 0 : allocation.size << 9) |
						   types->holders[id] >> HC_HOLDER_BITS << 1 |
						   !hc_types_holder(types, id));
		uint64_t *kind = hc_map_at(&finder->seen[worker], key);
		if (!*kind) {
			pthread_mutex_lock(&finder->lock);
			uint64_t *shared = hc_map_at(&finder->kind_by_key, key);
			if (!*shared) {
				HC_PUSH(&finder->kinship.kinds,
					kin_of(finder, &allocation, finder->way_of[id]));
				*shared = finder->kinship.kinds.count;
			}
			*kind = *shared;
			pthread_mutex_unlock(&finder->lock);
		}
		finder->way_of[id] = *kind - 1;
	}
}

static void run_pass(struct finder *finder,
		     void (*task)(void *context, size_t from, size_t to, unsigned worker))
{
	hc_heap_parallel(finder->types->roots->heap, "naming the owners", task, finder);
	for (unsigned worker = 0; worker < HC_MAX_THREADS; worker++)
		hc_map_deinit(&finder->seen[worker]);
}

struct hc_kinship hc_kinship_find(const struct hc_naming *naming,
				  const struct hc_dominance *dominance, const uint64_t *anchored,
				  struct hc_names *strings)
{
	const struct hc_dominators *tree = &dominance->tree;
	size_t count = naming->types->roots->heap->count;
	struct finder finder = {.naming = naming,
				.types = naming->types,
				.anchored = anchored,
				.dominator_of = hc_alloc_table(count, sizeof(uint32_t)),
				.way_of = hc_alloc_table(count, sizeof(uint32_t)),
				.lock = PTHREAD_MUTEX_INITIALIZER,
				.strings = strings};

	HC_PUSH(&finder.ways, {0});
	HC_PUSH(&finder.ways, {0});
	HC_PUSH(&finder.ways, {hc_names_add(strings, "(by a word that looks stale)"), 0});
	memset(finder.dominator_of, 0xff, count * sizeof(uint32_t));
	for (size_t at = 1; at < tree->count; at++)
		if (tree->nodes[at] < count)
			finder.dominator_of[tree->nodes[at]] = tree->nodes[tree->dominators[at]];
	note_grips(&finder, dominance);
	run_pass(&finder, note_block);
	free(finder.dominator_of);
	run_pass(&finder, classify_block);
	free(finder.ways.items);
	free(finder.text.chars);
	hc_map_deinit(&finder.way_by_text);
	hc_map_deinit(&finder.kind_by_key);
	finder.kinship.kind_of = finder.way_of;
	return finder.kinship;
}
