// From an allocator's runs of pages to the index.
#include <heapcore/slabs/slabs.h>

#include <heapcore/util/text.h>

struct hc_slabs hc_slabs_begin(const struct hc_heap_builder *builder, const char *name)
{
	const struct hc_core *core = builder->process->core;

	return (struct hc_slabs){.name = name,
				 .process = builder->process,
				 .core = core,
				 .mem = &core->mem,
				 .heap = builder->own,
				 .caveats = builder->caveats};
}

void hc_slabs_deinit(struct hc_slabs *slabs)
{
	HC_EACH(fault, &slabs->faults)
		free(fault->message);
	free(slabs->faults.items);
	free(slabs->runs.items);
	free(slabs->records.items);
	free(slabs->modules.items);
	hc_map_deinit(&slabs->arena_numbers);
}

bool hc_module_may_hold(const struct hc_module *module, uint64_t tls_size, uint64_t data_size)
{
	return hc_range_size(module->data) >= data_size && !hc_module_is_libc(module) &&
	       (!module->has_headers || module->tls_size >= tls_size);
}

static bool is_in_a_file(const struct hc_mapping *mapping)
{
	return mapping && !hc_starts_with(mapping->path, "/anon_hugepage");
}

bool hc_slabs_is_anonymous(const struct hc_slabs *slabs, uint64_t address)
{
	return hc_mem_view(slabs->mem, address, slabs->mem->word) &&
	       !hc_core_module(slabs->core, address) &&
	       !is_in_a_file(hc_core_mapping(slabs->core, address));
}

void hc_slabs_unowned(const struct hc_slabs *slabs, hc_ranges *out)
{
	HC_FREE_VEC hc_ranges owned = {0};

	HC_EACH(run, &slabs->runs)
		if (owned.count && HC_LAST(&owned).end == run->pages.start)
			HC_LAST(&owned).end = run->pages.end;
		else
			HC_PUSH(&owned, run->pages);
	HC_EACH(range, &slabs->records)
		HC_PUSH(&owned, *range);
	HC_EACH(mapping, &slabs->core->mappings)
		if (is_in_a_file(mapping))
			HC_PUSH(&owned, mapping->range);
	HC_EACH(stack, &slabs->process->stacks)
		HC_PUSH(&owned, stack->range);
	hc_core_module_ranges(slabs->core, &owned);
	hc_ranges_normalize(&owned);
	HC_EACH(span, &slabs->mem->spans)
		hc_ranges_subtract(span->range, &owned, out);
	hc_ranges_normalize(out);
}

void hc_slabs_add_variables(struct hc_slabs *slabs, const struct hc_module *module,
			    struct hc_range variables)
{
	HC_PUSH(&slabs->heap->claims, {variables, HC_CLAIM_STATE, HC_NO_ARENA});
	if (!slabs->modules.count || HC_LAST(&slabs->modules) != module)
		HC_PUSH(&slabs->modules, module);
}

uint16_t hc_slabs_arena(struct hc_slabs *slabs, uint64_t key)
{
	uint64_t *number = hc_map_at(&slabs->arena_numbers, key);

	if (!*number)
		*number = slabs->arena_numbers.count;
	return HC_MIN(*number - 1, UINT16_MAX);
}

static bool blocks_fit(const struct hc_run *run)
{
	return run->count && run->size && hc_range_has(run->pages, run->first) &&
	       run->size <= (run->pages.end - run->first) / run->count &&
	       (run->count == 1 || run->size * run->count <= UINT32_MAX);
}

// A descriptor of a free run can be stale, so such a run gives way without a complaint.
static void drop_impossible_runs(struct hc_slabs *slabs)
{
	struct hc_run *runs = slabs->runs.items;
	bool is_sorted = true;
	size_t kept = 0;

	for (size_t i = 1; i < slabs->runs.count && is_sorted; i++)
		is_sorted = runs[i - 1].pages.start < runs[i].pages.start;
	if (!is_sorted)
		HC_SORT(&slabs->runs, hc_compare_u64);
	HC_EACH(run, &slabs->runs) {
		bool is_active = run->state == HC_RUN_ACTIVE;
		if (!hc_range_size(run->pages) || (is_active && !blocks_fit(run))) {
			slabs->mismatches += is_active;
			continue;
		}
		if (kept && runs[kept - 1].pages.end > run->pages.start) {
			if (runs[kept - 1].state == HC_RUN_ACTIVE) {
				slabs->mismatches += is_active;
				continue;
			}
			runs[kept - 1].pages.end = run->pages.start;
			kept -= !hc_range_size(runs[kept - 1].pages);
		}
		runs[kept++] = *run;
	}
	slabs->runs.count = kept;
}

static void add_region(struct hc_heap *heap, const struct hc_run *run, bool joins_runs)
{
	struct hc_region region = {.range = run->pages, .arena = run->arena};
	struct hc_region *last = heap->regions.count ? &HC_LAST(&heap->regions) : NULL;

	if (run->state == HC_RUN_ACTIVE) {
		region.range = (struct hc_range){run->first, run->first + run->count * run->size};
		region.stride = run->count > 1 ? run->size : 0;
	}
	if (joins_runs && last && region.stride && last->stride == region.stride &&
	    last->arena == region.arena && last->range.end == region.range.start &&
	    region.range.end - last->range.start <= UINT32_MAX)
		last->range.end = region.range.end;
	else
		HC_PUSH(&heap->regions, region);
}

static void add_claim(struct hc_heap *heap, const struct hc_run *run)
{
	struct hc_claim claim = {run->pages,
				 run->state == HC_RUN_RETURNED ? HC_CLAIM_RESERVE : HC_CLAIM_ARENA,
				 run->arena};
	struct hc_claim *last = &HC_LAST(&heap->claims); // the variables are claimed first
	struct hc_arena *arena = &heap->arenas.items[run->arena];

	arena->address = arena->address ?: run->pages.start;
	arena->size += claim.kind == HC_CLAIM_ARENA ? hc_range_size(run->pages) : 0;
	if (last->kind == claim.kind && last->arena == claim.arena &&
	    last->range.end == claim.range.start)
		last->range.end = claim.range.end;
	else
		HC_PUSH(&heap->claims, claim);
}

// Records may lie within an arena's pages, where they are claimed already.
static void claim_records(struct hc_slabs *slabs)
{
	HC_FREE_VEC hc_ranges claimed = {0};
	HC_FREE_VEC hc_ranges rest = {0};

	HC_EACH(claim, &slabs->heap->claims)
		HC_PUSH(&claimed, claim->range);
	hc_ranges_normalize(&claimed);
	hc_ranges_normalize(&slabs->records);
	HC_EACH(range, &slabs->records)
		hc_ranges_subtract(*range, &claimed, &rest);
	HC_EACH(range, &rest)
		HC_PUSH(&slabs->heap->claims, {*range, HC_CLAIM_RECORDS, HC_NO_ARENA});
}

// The kernel leaves out a mapping that was never touched, just as one that it was told to.
static uint64_t maybe_untouched(const struct hc_core *core, struct hc_range range)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t bytes = 0;

	for (size_t i = HC_RANGE_INDEX(&mem->segments, range.start);
	     i < mem->segments.count && mem->segments.items[i].range.start < range.end; i++)
		if (core->writer == HC_WRITER_KERNEL && !mem->segments.items[i].promised)
			bytes +=
				hc_range_size(hc_range_common(range, mem->segments.items[i].range));
	return bytes;
}

static void check_presence(const struct hc_slabs *slabs)
{
	const struct hc_span *span = NULL;
	uint64_t absent = 0, untouched = 0;

	HC_EACH(run, &slabs->runs) {
		struct hc_range blocks = {run->first, run->first + run->count * run->size};
		if (run->state != HC_RUN_ACTIVE ||
		    (span && hc_range_has(span->range, blocks.start) &&
		     blocks.end <= span->range.end))
			continue;
		span = HC_RANGE_FIND(&slabs->mem->spans, blocks.start);
		absent += hc_range_size(blocks) - hc_mem_present(slabs->mem, blocks);
		untouched += maybe_untouched(slabs->core, blocks);
	}
	if (absent && absent == untouched)
		hc_caveats_note(
			slabs->caveats,
			"%s of %s's blocks are absent from the core; unless they were never "
			"touched, they may hold pointers to what is called leaked",
			hc_human_size(absent).text, slabs->name);
	else if (absent && !slabs->core->missing_bytes)
		hc_caveats_gap(
			slabs->caveats,
			"part of the heap was left out of the dump (%s of %s's), by "
			"MADV_DONTDUMP or by the filter; use 'heapcore --pid PID', or put 0x33 "
			"in /proc/PID/coredump_filter",
			hc_human_size(absent).text, slabs->name);
}

void hc_slabs_publish(struct hc_slabs *slabs, bool joins_runs)
{
	struct hc_heap *heap = slabs->heap;

	drop_impossible_runs(slabs);
	HC_EACH(run, &slabs->runs) {
		while (heap->arenas.count <= run->arena)
			HC_PUSH(&heap->arenas, {0});
		if (run->state != HC_RUN_RETURNED && run->state != HC_RUN_OWN)
			add_region(heap, run, joins_runs);
		add_claim(heap, run);
	}
	claim_records(slabs);
	check_presence(slabs);
}

void hc_slabs_free_idle_runs(struct hc_slabs *slabs)
{
	HC_EACH(run, &slabs->runs)
		if (run->state == HC_RUN_DIRTY || run->state == HC_RUN_MUZZY)
			hc_slabs_set_free(slabs->heap,
					  hc_heap_find_start(slabs->heap, run->pages.start));
}

enum hc_run_state hc_slabs_state_at(const struct hc_slabs *slabs, uint64_t address)
{
	const struct hc_run *run = HC_RANGE_FIND(&slabs->runs, address);

	return run ? run->state : HC_RUN_ACTIVE;
}
