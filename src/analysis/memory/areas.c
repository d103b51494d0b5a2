#include <heapcore/analysis/areas.h>

#include <heapcore/util/text.h>

#include <inttypes.h>

const char *hc_area_kind_name(enum hc_area_kind kind)
{
	static const char *const names[] = {"arena",  "mapped chunk", "arena reserve", "stack",
					    "module", "recorder",     "file",	       "anonymous"};

	return names[kind];
}

bool hc_is_system_file(const char *path)
{
	return hc_starts_with(path, "/usr/") || hc_starts_with(path, "/etc/") ||
	       hc_starts_with(path, "/var/cache/");
}

static HC_PRINTF(2, 3) const char *keep(struct hc_areas *areas, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	HC_FREE char *name = hc_vformat(format, args);
	va_end(args);
	return hc_names_intern(&areas->names, name);
}

static void list_arenas(const struct hc_heap *heap, struct hc_areas *areas)
{
	HC_EACH(arena, &heap->arenas)
		HC_PUSH(&areas->arenas, {{arena->address, arena->address + arena->size},
					 HC_AREA_ARENA,
					 HC_READ | HC_WRITE,
					 keep(areas, "%sarena at 0x%" PRIx64,
					      arena->is_main ? "main " : "", arena->address)});
}

static void list_stacks(const struct hc_process *process, struct hc_areas *areas)
{
	static const char *const kinds[] = {[HC_STACK_THREAD] = "stack",
					    [HC_STACK_SIGNAL] = "signal stack",
					    [HC_STACK_EXITED] = "stack of a finished thread",
					    [HC_STACK_VANISHED] = "stack without a thread"};

	HC_EACH(stack, &process->stacks)
		HC_PUSH(&areas->stacks,
			{stack->range, HC_AREA_STACK, HC_READ | HC_WRITE,
			 stack->thread ? keep(areas, "%s of thread %" PRIu32, kinds[stack->kind],
					      stack->thread->tid)
			 : stack->is_unjoined ? "stack of a finished thread that was never joined"
					      : kinds[stack->kind]});
}

static void list_claims(const struct hc_heap *heap, const struct hc_areas *areas, hc_area_list *out)
{
	HC_EACH(claim, &heap->claims) {
		if (claim->kind == HC_CLAIM_MAPPED)
			HC_PUSH(out, {claim->range, HC_AREA_MAPPED_CHUNK, 0, "mapped chunk"});
		else if (claim->kind == HC_CLAIM_RECORDS)
			HC_PUSH(out,
				{claim->range, HC_AREA_ARENA, 0, "an allocator's own records"});
		else if (claim->kind != HC_CLAIM_STATE)
			HC_PUSH(out,
				{claim->range,
				 claim->kind == HC_CLAIM_ARENA ? HC_AREA_ARENA : HC_AREA_RESERVE, 0,
				 areas->arenas.items[claim->arena].name});
	}
}

// Cuts a mapping at the edges of the layers, and gives each piece to the first that holds it.
static void add_mapping(struct hc_areas *areas, const hc_area_list *const *layers, size_t count,
			struct hc_range rest, unsigned flags)
{
	while (rest.start < rest.end) {
		struct hc_area area = {rest, HC_AREA_ANONYMOUS, flags, "anonymous memory"};
		for (size_t layer = 0; layer < count; layer++) {
			size_t index = HC_RANGE_INDEX(layers[layer], rest.start);
			if (!layers[layer]->items || index == layers[layer]->count)
				continue;
			const struct hc_area *next = &layers[layer]->items[index];
			if (next->range.start <= rest.start) {
				area = (struct hc_area){hc_range_common(area.range, next->range),
							next->kind, flags, next->name};
				break;
			}
			area.range.end = HC_MIN(area.range.end, next->range.start);
		}
		HC_PUSH(&areas->all, area);
		rest.start = area.range.end;
	}
}

static void *build_areas(struct hc_analysis *analysis)
{
	const struct hc_core *core = analysis->core;
	struct hc_areas *areas = HC_NEW(struct hc_areas);
	HC_FREE_VEC hc_area_list claims = {0};
	HC_FREE_VEC hc_area_list files = {0};
	HC_FREE_VEC hc_area_list modules = {0};
	HC_FREE_VEC hc_area_list recorder = {0};
	HC_FREE_VEC hc_ranges ranges = {0};
	HC_FREE_VEC hc_ranges undumped = {0};

	list_arenas(analysis->heap, areas);
	list_stacks(analysis->process, areas);
	list_claims(analysis->heap, areas, &claims);
	HC_EACH(module, &core->modules) {
		HC_PUSH(&areas->modules, {module->range, HC_AREA_MODULE, HC_READ, module->path});
		for (int part = 0; part < 2; part++)
			if (hc_range_size(hc_module_part(module, part)))
				HC_PUSH(&modules, {hc_module_part(module, part), HC_AREA_MODULE, 0,
						   module->path});
	}
	HC_EACH(mapping, &core->mappings)
		HC_PUSH(&files, {mapping->range, HC_AREA_FILE, 0, mapping->path});
	hc_record_ranges(analysis->record, &ranges);
	hc_ranges_normalize(&ranges);
	HC_EACH(range, &ranges)
		HC_PUSH(&recorder, {*range, HC_AREA_RECORDER, 0, "the recorder's tables"});

	const hc_area_list *const layers[] = {&claims, &areas->stacks, &modules, &recorder, &files};
	ranges.count = 0;
	HC_EACH(segment, &core->mem.segments) {
		add_mapping(areas, layers, HC_LENGTH(layers), segment->range, segment->flags);
		HC_PUSH(&ranges, segment->range);
	}
	// gcore has no segment for what it leaves out, which is mostly code and constants.
	HC_EACH(mapping, &core->mappings)
		hc_ranges_subtract(mapping->range, &ranges, &undumped);
	HC_EACH(range, &undumped)
		add_mapping(areas, layers, HC_LENGTH(layers), *range, HC_READ);
	HC_SORT(&areas->all, hc_compare_u64);
	return areas;
}

static void destroy_areas(void *result)
{
	struct hc_areas *areas = result;

	free(areas->all.items);
	free(areas->arenas.items);
	free(areas->stacks.items);
	free(areas->modules.items);
	hc_names_deinit(&areas->names);
	free(areas);
}

const struct hc_areas *hc_analysis_areas(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_areas, destroy_areas};

	return hc_analysis_stage(analysis, &stage);
}
