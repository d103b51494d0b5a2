// A frame is tried under every name that LeakSanitizer has for it, and under heapcore's own.
#include "gate/rule_matches.h"

#include <heapcore/analysis/origins.h>
#include <heapcore/core/link_map.h>

#include <heapcore/symbols/demangle.h>

#include <limits.h>

struct hc_rule_matcher {
	struct hc_analysis *analysis;
	const struct hc_naming *naming;
	const struct hc_sites *sites;
	struct hc_rule_index index;
	char **loaded_as; // for each module: the path that the loader opened, often a link; or NULL
	// Blocks with the same names share a part of `matches`, and stacks that of `by_frame`.
	struct hc_map part_of_block, part_of_frame;
	struct hc_map
		examples; // from what a block looks like to the id of the first such, plus one
	hc_rule_matches matches;
	hc_u32s by_frame, found;
};

struct hc_rule_matcher *hc_rule_matcher_create(struct hc_analysis *analysis,
					       const struct hc_naming *naming,
					       const hc_rules *rules)
{
	const struct hc_core *core = analysis->core;
	struct hc_rule_matcher *matcher = HC_NEW(struct hc_rule_matcher);
	HC_FREE_VEC hc_link_map loaded = {0};

	*matcher = (struct hc_rule_matcher){
		analysis, naming, hc_analysis_sites(analysis), hc_rule_index_create(rules),
		.loaded_as = hc_alloc(core->modules.count, sizeof(char *))};
	hc_link_map_read(core, &loaded);
	HC_EACH(entry, &loaded) {
		const struct hc_module *module = hc_core_module(core, entry->dynamic);
		if (module && !matcher->loaded_as[module - core->modules.items])
			matcher->loaded_as[module - core->modules.items] =
				hc_mem_string(&core->mem, entry->name, PATH_MAX);
	}
	return matcher;
}

void hc_rule_matcher_destroy(struct hc_rule_matcher *matcher)
{
	if (!matcher)
		return;
	for (size_t i = 0; i < matcher->analysis->core->modules.count; i++)
		free(matcher->loaded_as[i]);
	free(matcher->loaded_as);
	hc_rule_index_deinit(&matcher->index);
	hc_map_deinit(&matcher->part_of_block);
	hc_map_deinit(&matcher->part_of_frame);
	hc_map_deinit(&matcher->examples);
	free(matcher->matches.items);
	free(matcher->by_frame.items);
	free(matcher->found.items);
	free(matcher);
}

static void try_module(const struct hc_rule_matcher *matcher, const struct hc_module *module,
		       hc_u32s *out)
{
	if (!module)
		return;
	hc_rule_index_find(&matcher->index, module->name, out);
	hc_rule_index_find(&matcher->index, module->path, out);
	hc_rule_index_find(&matcher->index,
			   matcher->loaded_as[module - matcher->analysis->core->modules.items],
			   out);
}

static void try_code(const struct hc_rule_matcher *matcher, uint64_t pc, hc_u32s *out)
{
	HC_FREE_VEC hc_frames frames = {0};

	hc_binaries_frames_at(matcher->analysis->binaries, pc, &frames);
	try_module(matcher, hc_core_module(matcher->analysis->core, pc), out);
	HC_EACH(frame, &frames) {
		HC_FREE char *in_full = frame->symbol ? hc_demangle_in_full(frame->symbol) : NULL;
		HC_FREE char *path = frame->folder && frame->file && *frame->file != '/'
					     ? hc_format("%s/%s", frame->folder, frame->file)
					     : NULL;
		const char *names[] = {frame->function, in_full, frame->file, path};
		for (size_t i = 0; i < HC_LENGTH(names); i++)
			hc_rule_index_find(&matcher->index, names[i], out);
	}
}

static void try_stack(struct hc_rule_matcher *matcher, uint32_t index)
{
	const struct hc_record_tables *tables = hc_sites_tables(matcher->sites);
	const struct hc_record_stack *stack = &tables->stacks.items[index];

	hc_rule_index_find(&matcher->index, stack->function, &matcher->found);
	for (size_t i = 0; i < stack->depth; i++) {
		struct hc_record_frame frame = tables->frames.items[stack->first_frame + i];
		if (frame.unloaded) {
			hc_rule_index_find(&matcher->index, frame.unloaded->name, &matcher->found);
			continue;
		}
		if (!hc_map_find(&matcher->part_of_frame, frame.pc)) {
			uint64_t first = matcher->by_frame.count;
			try_code(matcher, frame.pc - 1, &matcher->by_frame);
			*hc_map_at(&matcher->part_of_frame, frame.pc) =
				first << 32 | matcher->by_frame.count;
		}
		uint64_t part = *hc_map_at(&matcher->part_of_frame, frame.pc);
		for (size_t at = part >> 32; at < (uint32_t)part; at++)
			HC_PUSH(&matcher->found, matcher->by_frame.items[at]);
	}
}

// Frames whose code is not at any address of the core: a script's, and an unloaded library's.
static void try_without_code(struct hc_rule_matcher *matcher, const struct hc_site_frame *frame)
{
	if (!frame->language && !frame->is_unloaded)
		return;
	hc_rule_index_find(&matcher->index, frame->function, &matcher->found);
	hc_rule_index_find(&matcher->index, frame->file, &matcher->found);
}

static void try_site(struct hc_rule_matcher *matcher, const struct hc_site *site, hc_id id)
{
	const struct hc_site_frame *frame;

	for (size_t i = 0; (frame = hc_sites_inner_frame(matcher->sites, id, i)); i++)
		try_without_code(matcher, frame);
	for (size_t i = 0; i < site->depth; i++)
		try_without_code(matcher, hc_sites_frame(matcher->sites, site, i));
}

static void keep_found(struct hc_rule_matcher *matcher, enum hc_closeness closeness)
{
	HC_SORT(&matcher->found, hc_compare_u32);
	HC_EACH(rule, &matcher->found) {
		bool is_wildcard = hc_rule_matches_name(&matcher->index.rules->items[*rule], "");
		if ((rule == matcher->found.items || rule[-1] != *rule) &&
		    is_wildcard == (closeness == HC_MATCH_BY_WILDCARD))
			HC_PUSH(&matcher->matches, {*rule, closeness});
	}
	matcher->found.count = 0;
}

// Blocks of one type and size whose first words point into the same places have one origin.
static const struct hc_origin *sure_origin(struct hc_rule_matcher *matcher,
					   const struct hc_allocation *block, const char *type)
{
	enum {
		WORDS_COMPARED = 16
	};
	const struct hc_heap *heap = matcher->analysis->heap;
	uint64_t key = hc_hash_mix(block->size, (uintptr_t)type);

	for (uint64_t i = 0; i < WORDS_COMPARED; i++) {
		uint64_t word = hc_allocation_word(heap, block, i * heap->mem->word);
		key = hc_hash_mix(key, hc_core_module(matcher->analysis->core, word) ? word
				       : hc_heap_region(heap, word)		     ? 1
										     : 2 * !word);
	}
	uint64_t *example = hc_map_at(&matcher->examples, key);
	*example = *example ?: block->id + 1ULL;
	const struct hc_origin *origin = hc_analysis_origin(matcher->analysis, *example - 1);
	return origin && origin->is_sure ? origin : NULL;
}

hc_rule_matches hc_rule_matcher_find(struct hc_rule_matcher *matcher,
				     const struct hc_allocation *block)
{
	const struct hc_module *module = hc_core_module(
		matcher->analysis->core, hc_allocation_word(matcher->analysis->heap, block, 0));
	const char *type = hc_label_type(hc_naming_label(matcher->naming, block->id));
	const struct hc_site *site = hc_sites_of(matcher->sites, block->id);
	uint32_t stack = UINT32_MAX;

	if (site)
		hc_record_find_stack(hc_sites_tables(matcher->sites), block->id, &stack);
	const struct hc_origin *origin = site ? NULL : sure_origin(matcher, block, type);
	uint64_t key = hc_hash_mix(hc_hash_mix(stack, (uintptr_t)type), (uintptr_t)module);
	key = origin ? hc_hash_mix(key, origin->offset ^ hc_hash_text(origin->module)) : key;
	if (!hc_map_find(&matcher->part_of_block, key)) {
		uint64_t first = matcher->matches.count;
		hc_rule_index_find(&matcher->index, "", &matcher->found);
		keep_found(matcher, HC_MATCH_BY_WILDCARD);
		try_module(matcher, module, &matcher->found);
		if (site) {
			try_stack(matcher, stack);
			try_site(matcher, site, block->id);
		}
		hc_rule_index_find(&matcher->index, origin ? origin->module : NULL,
				   &matcher->found);
		hc_rule_index_find(&matcher->index, origin ? origin->file : NULL, &matcher->found);
		keep_found(matcher, HC_MATCH_BY_SURROUNDINGS);
		hc_rule_index_find(&matcher->index, origin ? origin->function : NULL,
				   &matcher->found);
		hc_rule_index_find(&matcher->index, type, &matcher->found);
		if (site) {
			const char *names[] = {site->name, site->calls_library ? site->via : NULL,
					       hc_sites_inner_name(matcher->sites, block->id)};
			for (size_t i = 0; i < HC_LENGTH(names); i++)
				hc_rule_index_find(&matcher->index, names[i], &matcher->found);
		}
		keep_found(matcher, HC_MATCH_BY_NAME);
		*hc_map_at(&matcher->part_of_block, key) = first << 32 | matcher->matches.count;
	}
	uint64_t part = *hc_map_at(&matcher->part_of_block, key);
	size_t count = (uint32_t)part - (part >> 32);
	return (hc_rule_matches){count ? matcher->matches.items + (part >> 32) : NULL, count, 0};
}
