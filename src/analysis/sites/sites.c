// Merges recorded stacks into sites, and leads from an allocation to its site.
#include "analysis/sites/table.h"

#include <heapcore/util/work.h>

static const struct hc_site_frame *frame_at(const struct hc_sites *sites, uint32_t index)
{
	return &sites->frames.list.items[index];
}

// A frame without a symbol is told by its module, and by the library function that it called or
// else the first caller that has a symbol.
static const char *name_site(struct hc_sites *sites, const struct hc_site *site)
{
	const struct hc_site_frame *first = frame_at(sites, site->frames[0]);
	const char *module = first->module ? first->module : "unknown code";

	if (first->language) {
		HC_FREE char *name =
			hc_format("%s (%s)", first->function, hc_site_file_name(first->file));
		return hc_names_intern(&sites->strings, name);
	}
	if (first->function)
		return first->function;
	if (site->calls_library) {
		HC_FREE char *name = hc_format("%s, from %s", site->via, module);
		return hc_names_intern(&sites->strings, name);
	}
	for (size_t i = 1; i < site->depth; i++) {
		const struct hc_site_frame *frame = frame_at(sites, site->frames[i]);
		if (frame->function && !frame->is_runtime) {
			HC_FREE char *name = hc_format("%s under %s", module, frame->function);
			return hc_names_intern(&sites->strings, name);
		}
	}
	return module;
}

static bool is_same(const struct hc_site *a, const struct hc_site *b)
{
	return a->via == b->via && a->depth == b->depth &&
	       memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames)) == 0;
}

static uint32_t find_or_add(struct hc_sites *sites, struct hc_map *by_hash, struct hc_site site)
{
	uint64_t hash = site.via ? hc_hash_text(site.via) : 0;

	for (size_t i = 0; i < site.depth; i++)
		hash = hc_hash_mix(hash, site.frames[i] + 1);
	uint64_t *number = hc_map_at(by_hash, hash);
	if (*number && is_same(&sites->list.items[*number - 1], &site))
		return *number - 1;
	site.index = sites->list.count;
	site.name = name_site(sites, &site);
	sites->list.items[sites->list.count++] = site;
	*number = sites->list.count;
	return site.index;
}

char *hc_site_frames_shorten(const char *function)
{
	struct hc_text out = {0};
	size_t depth = 0;

	for (const char *at = function; *at; at++) {
		bool is_operator = hc_ends_with(hc_text_get(&out), "operator") ||
				   hc_ends_with(hc_text_get(&out), "operator<");
		if (*at == '<' && (depth || (at != function && !is_operator)))
			depth++;
		else if (depth)
			depth -= *at == '>' && at[-1] != '-';
		else
			hc_text_append(&out, at, 1);
	}
	return out.chars ? hc_text_take(&out) : hc_strdup(function);
}

typedef void add_frames(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			const struct hc_record_stack *stack, hc_u32s *out);

// Stacks that share a native or a script's part share its frames.
static struct hc_frame_run name_part(struct hc_sites *sites, const struct hc_record_stack *stack,
				     uint64_t *known, add_frames *add)
{
	if (!*known) {
		uint64_t first = sites->stack_frames.count;
		add(&sites->frames, sites->tables, stack, &sites->stack_frames);
		*known = first << 24 | HC_MIN(sites->stack_frames.count - first, (1U << 24) - 1);
	}
	return (struct hc_frame_run){*known >> 24, *known % (1U << 24)};
}

static void name_stacks(struct hc_sites *sites)
{
	HC_AUTO_MAP native_parts = {0};
	HC_AUTO_MAP script_parts = {0};

	hc_progress_begin("Naming call stacks", sites->tables->stacks.count);
	for (size_t i = 0; i < sites->tables->stacks.count && !hc_cancelled(); i++) {
		const struct hc_record_stack *stack = &sites->tables->stacks.items[i];
		hc_progress_add(1);
		if (!stack->depth || (!stack->allocated.count && !stack->live.count))
			continue;
		sites->stacks[i].native =
			name_part(sites, stack, hc_map_at(&native_parts, stack->first_frame),
				  hc_site_frames_add_native);
		if (stack->script_depth)
			sites->stacks[i].script = name_part(
				sites, stack, hc_map_at(&script_parts, stack->first_script_frame),
				hc_site_frames_add_script);
	}
}

static struct hc_site site_from(struct hc_sites *sites, const struct hc_stack_site *stack,
				struct hc_fold fold, size_t depth)
{
	struct hc_frame_run run = fold.is_script ? stack->script : stack->native;
	size_t folded = fold.is_script ? fold.script : fold.native;
	HC_FREE char *via = fold.via && !fold.script ? hc_site_frames_shorten(fold.via) : NULL;

	return (struct hc_site){.via = fold.via ? hc_names_intern(&sites->strings, via ?: fold.via)
						: NULL,
				.calls_library = fold.calls_library,
				.frames = sites->stack_frames.items + run.first + folded,
				.depth = HC_MIN(run.count - folded, depth ?: UINT32_MAX)};
}

static void merge_stacks(struct hc_sites *sites, struct hc_site_view view)
{
	HC_AUTO_MAP by_hash = {0};

	sites->list.items = hc_alloc(sites->tables->stacks.count + 1, sizeof(*sites->list.items));
	for (size_t i = sites->tables->stacks.count; i-- && !hc_cancelled();) {
		struct hc_stack_site *stack = &sites->stacks[i];
		if (!stack->native.count)
			continue;
		struct hc_fold fold = hc_sites_fold(sites, stack, view);
		stack->folded_native = fold.native;
		stack->folded_script = fold.script;
		stack->site =
			find_or_add(sites, &by_hash, site_from(sites, stack, fold, view.depth));
	}
}

static void name_inner_sites(struct hc_sites *sites)
{
	const struct hc_site_view inner = {.is_inner = true, .is_native = true};

	for (size_t i = 0; i < sites->tables->stacks.count && !hc_cancelled(); i++) {
		struct hc_stack_site *stack = &sites->stacks[i];
		if (!sites->tables->stacks.items[i].live.count)
			continue;
		struct hc_site site =
			site_from(sites, stack, hc_sites_fold(sites, stack, inner), 0);
		stack->inner_name = name_site(sites, &site);
	}
}

static struct hc_sites *create(struct hc_record_tables *tables, const struct hc_heap *heap,
			       struct hc_binaries *binaries, struct hc_caveats *caveats)
{
	if (!tables)
		return NULL;
	struct hc_sites *sites = HC_NEW(struct hc_sites);
	sites->heap = heap;
	sites->tables = tables;
	sites->frames.binaries = binaries;
	sites->stacks = hc_alloc(tables->stacks.count + 1, sizeof(*sites->stacks));
	name_stacks(sites);
	hc_sites_find_own_code(sites);
	merge_stacks(sites, (struct hc_site_view){0});
	name_inner_sites(sites);
	if (hc_cancelled())
		return sites;
	hc_sites_judge(sites);
	hc_sites_add_notes(sites, caveats);
	return sites;
}

struct hc_sites *hc_sites_create(const struct hc_record *record, const struct hc_heap *heap,
				 struct hc_binaries *binaries, struct hc_caveats *caveats)
{
	return create(record ? hc_record_tables_read(record, heap) : NULL, heap, binaries, caveats);
}

struct hc_sites *hc_sites_from_samples(const struct hc_heap *heap, struct hc_binaries *binaries,
				       struct hc_caveats *caveats)
{
	return create(hc_record_tables_from_samples(heap), heap, binaries, caveats);
}

struct hc_sites *hc_sites_regroup(const struct hc_sites *whole, struct hc_site_view view)
{
	struct hc_sites *sites = HC_NEW(struct hc_sites);
	size_t count = whole->tables->stacks.count;

	*sites = (struct hc_sites){.heap = whole->heap,
				   .is_regrouped = true,
				   .tables = whole->tables,
				   .frames = whole->frames,
				   .stack_frames = whole->stack_frames,
				   .stacks = hc_alloc(count + 1, sizeof(*sites->stacks))};
	memcpy(sites->stacks, whole->stacks, count * sizeof(*sites->stacks));
	merge_stacks(sites, view);
	if (!hc_cancelled())
		hc_sites_judge(sites);
	return sites;
}

void hc_sites_destroy(struct hc_sites *sites)
{
	if (!sites)
		return;
	if (!sites->is_regrouped) {
		hc_record_tables_destroy(sites->tables);
		hc_site_frames_deinit(&sites->frames);
		free(sites->stack_frames.items);
	}
	hc_names_deinit(&sites->strings);
	free(sites->stacks);
	free(sites->list.items);
	free(sites);
}

const struct hc_record_tables *hc_sites_tables(const struct hc_sites *sites)
{
	return sites->tables;
}

const struct hc_site *hc_sites_of(const struct hc_sites *sites, hc_id id)
{
	uint32_t stack;

	if (!sites || !hc_record_find_stack(sites->tables, id, &stack))
		return NULL;
	return &sites->list.items[sites->stacks[stack].site];
}

bool hc_sites_recorded(const struct hc_sites *sites, const struct hc_allocation *allocation,
		       struct hc_recorded *out)
{
	struct hc_record_block block;

	if (!sites || !hc_record_find(sites->tables, allocation, &block))
		return false;
	*out = (struct hc_recorded){hc_sites_of(sites, allocation->id), block.requested,
				    sites->tables->latest_time - block.time, block.weight};
	return true;
}

const struct hc_site_frame *hc_sites_frame(const struct hc_sites *sites, const struct hc_site *site,
					   size_t depth)
{
	return frame_at(sites, site->frames[depth]);
}

void hc_sites_describe(const struct hc_sites *sites, const struct hc_site *site,
		       struct hc_text *out)
{
	if (site->calls_library)
		hc_text_printf(out, "%s, from ", site->via);
	hc_site_frame_describe(hc_sites_frame(sites, site, 0), out);
	if (site->via && !site->calls_library)
		hc_text_printf(out, " via %s", site->via);
}

const struct hc_site_frame *hc_sites_inner_frame(const struct hc_sites *sites, hc_id id,
						 size_t depth)
{
	uint32_t index;

	if (!sites || !hc_record_find_stack(sites->tables, id, &index))
		return NULL;
	const struct hc_stack_site *stack = &sites->stacks[index];
	if (depth < stack->folded_native)
		return hc_sites_frame_in(sites, stack->native, depth);
	depth -= stack->folded_native;
	return depth < stack->folded_script ? hc_sites_frame_in(sites, stack->script, depth) : NULL;
}

const char *hc_sites_inner_name(const struct hc_sites *sites, hc_id id)
{
	uint32_t index;

	return hc_record_find_stack(sites->tables, id, &index) ? sites->stacks[index].inner_name
							       : NULL;
}
