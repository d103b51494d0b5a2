// Merges recorded stacks into sites, and leads from an allocation to its site.
#include "analysis/sites/table.h"

#include <heapcore/util/work.h>

static const struct hc_site_frame *frame_at(const struct hc_sites *sites, uint32_t index)
{
	return &sites->frames.list.items[index];
}

static hc_u32s frames_of(const struct hc_sites *sites, const struct hc_stack_site *stack)
{
	return (hc_u32s){sites->stack_frames.items + stack->first_frame, stack->depth, 0};
}

// A frame without a symbol is told by its module and by the first caller that has one.
static const char *name_site(struct hc_sites *sites, const struct hc_site *site)
{
	const struct hc_site_frame *first = frame_at(sites, site->frames[0]);
	const char *module = first->module ? first->module : "unknown code";

	if (first->function)
		return first->function;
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

static void name_stacks(struct hc_sites *sites)
{
	hc_progress_begin("Naming call stacks", sites->tables->stacks.count);
	for (size_t i = 0; i < sites->tables->stacks.count && !hc_cancelled(); i++) {
		struct hc_stack_site *stack = &sites->stacks[i];
		stack->first_frame = sites->stack_frames.count;
		hc_site_frames_add_stack(&sites->frames, sites->tables, i, &sites->stack_frames);
		stack->depth = sites->stack_frames.count - stack->first_frame;
		hc_u32s frames = frames_of(sites, stack);
		hc_site_frames_note_caller(&sites->frames, &frames);
		hc_progress_add(1);
	}
}

static void merge_stacks(struct hc_sites *sites, size_t depth)
{
	HC_AUTO_MAP by_hash = {0};

	sites->list.items = hc_alloc(sites->tables->stacks.count + 1, sizeof(*sites->list.items));
	for (size_t i = sites->tables->stacks.count; i-- && !hc_cancelled();) {
		struct hc_stack_site *stack = &sites->stacks[i];
		hc_u32s frames = frames_of(sites, stack);
		const char *called;
		size_t folded = hc_site_frames_fold(&sites->frames, &frames, &called);
		HC_FREE char *via = called ? hc_site_frames_shorten(called) : NULL;
		stack->site = find_or_add(
			sites, &by_hash,
			(struct hc_site){.via = via ? hc_names_intern(&sites->strings, via) : NULL,
					 .frames = frames.items + folded,
					 .depth = HC_MIN(frames.count - folded, depth)});
	}
}

static void note_stack_limit(const struct hc_record_tables *tables, struct hc_caveats *caveats)
{
	HC_AUTO_TEXT dropped = {0};

	if (tables->dropped)
		hc_text_printf(&dropped, ", and %s with none", hc_grouped(tables->dropped).text);
	hc_caveats_note(caveats,
			"the recorder reached its limit of %s for call stacks, so it recorded %s "
			"allocation%s with only the innermost frames%s; raise "
			"HEAPCORE_RECORD_STACK_MEMORY or lower HEAPCORE_RECORD_DEPTH",
			hc_human_size(tables->stack_memory).text,
			hc_grouped(tables->shortened).text, hc_plural(tables->shortened),
			hc_text_get(&dropped));
}

static void add_notes(const struct hc_record_tables *tables, struct hc_caveats *caveats)
{
	if (tables->profiler)
		hc_caveats_note(
			caveats,
			"the call stacks are samples by %s's own profiler, so sites' totals are "
			"estimates, scaled to add up to the used bytes; they are too high if the "
			"profiler was on for only part of the time",
			tables->profiler);
	else if (tables->sample_interval)
		hc_caveats_note(caveats,
				"the recorder took one sample for every %s allocated, so most "
				"allocations have no call stack, and sites' totals are estimates",
				hc_human_size(tables->sample_interval).text);
	if (tables->is_damaged)
		hc_caveats_note(caveats,
				"part of the recorder's tables is damaged or absent, so some "
				"call stacks are missing or wrong");
	if (tables->missed)
		hc_caveats_note(caveats,
				"the recorder missed %s call%s, in signal handlers or for lack of "
				"memory; as many call stacks may be missing or wrong",
				hc_grouped(tables->missed).text, hc_plural(tables->missed));
	if (tables->shortened || tables->dropped)
		note_stack_limit(tables, caveats);
	if (tables->can_be_bypassed)
		hc_caveats_note(
			caveats,
			"the recorder could not see calls that go straight to the C library, as "
			"from a "
			"library opened with RTLD_DEEPBIND; a block from such a call may show "
			"the call stack of an earlier one");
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
	merge_stacks(sites, SIZE_MAX);
	if (hc_cancelled())
		return sites;
	hc_sites_judge(sites);
	add_notes(tables, caveats);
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

struct hc_sites *hc_sites_shorten(const struct hc_sites *whole, size_t depth)
{
	struct hc_sites *sites = HC_NEW(struct hc_sites);
	size_t count = whole->tables->stacks.count;

	*sites = (struct hc_sites){.heap = whole->heap,
				   .is_shortened = true,
				   .tables = whole->tables,
				   .frames = whole->frames,
				   .stack_frames = whole->stack_frames,
				   .stacks = hc_alloc(count + 1, sizeof(*sites->stacks))};
	memcpy(sites->stacks, whole->stacks, count * sizeof(*sites->stacks));
	merge_stacks(sites, depth);
	if (!hc_cancelled())
		hc_sites_judge(sites);
	return sites;
}

void hc_sites_destroy(struct hc_sites *sites)
{
	if (!sites)
		return;
	if (!sites->is_shortened) {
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
	hc_site_frame_describe(hc_sites_frame(sites, site, 0), out);
	if (site->via)
		hc_text_printf(out, " via %s", site->via);
}

bool hc_sites_any_frame(const struct hc_sites *sites, hc_id id,
			bool (*test)(const struct hc_site_frame *frame, const void *context),
			const void *context)
{
	uint32_t index;

	if (!sites || !hc_record_find_stack(sites->tables, id, &index))
		return false;
	const struct hc_stack_site *stack = &sites->stacks[index];
	for (size_t i = 0; i < stack->depth; i++)
		if (test(frame_at(sites, sites->stack_frames.items[stack->first_frame + i]),
			 context))
			return true;
	return false;
}
