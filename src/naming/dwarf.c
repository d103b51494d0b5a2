// The order of the passes; spread.h says how they work.
#include "naming/spread.h"

#include <heapcore/util/work.h>

static void spread_from_vtables(struct hc_dwarf *dwarf)
{
	struct hc_allocation block = {0};

	HC_EACH_BIT(id, dwarf->heap->used, dwarf->heap->count) {
		if (dwarf->role_of[id] != HC_NO_ROLE ||
		    !hc_is_by_vtable(hc_naming_label(dwarf->types, id)))
			continue;
		if (hc_cancelled())
			return;
		hc_heap_seek(dwarf->heap, &block, id);
		hc_take_by_vtable(dwarf, &block);
		hc_finish_sure_tasks(dwarf);
	}
}

static void spread(struct hc_dwarf *dwarf)
{
	hc_variables_spread(dwarf);
	spread_from_vtables(dwarf);
	hc_resolve_parts(dwarf);
}

static void clear_map(struct hc_map *map)
{
	hc_map_deinit(map);
	*map = (struct hc_map){0};
}

// Forgets all but the disputes, so that nothing keeps a type that it got through one of them.
static void start_over(struct hc_dwarf *dwarf)
{
	uint64_t *holders = dwarf->types->holders;

	for (size_t id = 0; id < dwarf->heap->count; id++) {
		if (dwarf->role_of[id] != HC_NO_ROLE && !(holders[id] >> HC_HOLDER_BITS) &&
		    holders[id])
			holders[id] = 0;
		dwarf->role_of[id] = HC_NO_ROLE;
	}
	HC_EACH(id, &dwarf->disputes)
		dwarf->role_of[*id] = HC_DISPUTED;
	clear_map(&dwarf->visited);
	clear_map(&dwarf->rivals);
	clear_map(&dwarf->fills_by_id);
	dwarf->idle_words.count = dwarf->fills.count = 0;
}

static void note_missing_types(struct hc_dwarf *dwarf, struct hc_caveats *caveats)
{
	const struct hc_module *program = hc_core_executable(dwarf->catalog.core);

	if (!program || hc_binaries_knowledge(dwarf->catalog.binaries, program) != HC_KNOWS_LINES)
		return;
	bool is_rust = hc_catalog_index(&dwarf->catalog, program)->language == HC_LANGUAGE_RUST;
	hc_caveats_note(
		caveats,
		"%s has line tables but no types; build it with %s to have its blocks named.",
		program->name, is_rust ? "debug = 2 (rustc -g)" : "-g");
}

struct hc_dwarf *hc_dwarf_create(struct hc_naming *types, const uint64_t *anchored,
				 struct hc_caveats *caveats)
{
	const struct hc_core *core = types->roots->process->core;
	const struct hc_heap *heap = types->roots->heap;
	struct hc_dwarf *dwarf = HC_NEW(struct hc_dwarf);

	*dwarf = (struct hc_dwarf){
		.catalog = {.binaries = types->binaries,
			    .core = core,
			    .indexes = hc_alloc(core->modules.count, sizeof(struct hc_index *))},
		.types = types,
		.heap = heap,
		.mem = &core->mem,
		.anchored = anchored,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.signatures = hc_signatures_create(core, types->binaries),
		.role_of = hc_alloc_table(heap->count, sizeof(*dwarf->role_of)),
		.counted = hc_bitmap_create(heap->count),
		.pooled = hc_bitmap_create(heap->count),
	};
	while (dwarf->roles.count < HC_FIRST_ROLE)
		HC_PUSH(&dwarf->roles, {0});

	hc_progress_begin("reading debug information", 0);
	note_missing_types(dwarf, caveats);
	dwarf->variables = hc_variables_create(dwarf);
	hc_progress_begin("following types", 0);
	spread(dwarf);
	if (dwarf->must_repeat) {
		start_over(dwarf);
		spread(dwarf);
	}
	hc_sweep_for_descriptors(dwarf);
	hc_guess_the_rest(dwarf);
	hc_apply_roles(dwarf);
	clear_map(&dwarf->visited);
	return dwarf;
}

void hc_dwarf_destroy(struct hc_dwarf *dwarf)
{
	if (!dwarf)
		return;
	struct hc_map *maps[] = {&dwarf->roles_by_key, &dwarf->roles_by_vtable, &dwarf->rivals,
				 &dwarf->fills_by_id};
	void *owned[] = {dwarf->roles.items, dwarf->role_of,	    dwarf->now.items,
			 dwarf->later.items, dwarf->parts.items,    dwarf->counted,
			 dwarf->pooled,	     dwarf->disputes.items, dwarf->idle_words.items,
			 dwarf->fills.items};
	for (size_t i = 0; i < HC_LENGTH(maps); i++)
		hc_map_deinit(maps[i]);
	for (size_t i = 0; i < HC_LENGTH(owned); i++)
		free(owned[i]);
	hc_descriptors_destroy(dwarf->descriptors);
	hc_candidates_destroy(dwarf->candidates);
	hc_variables_destroy(dwarf->variables);
	hc_signatures_destroy(dwarf->signatures);
	hc_catalog_deinit(&dwarf->catalog);
	free(dwarf);
}
