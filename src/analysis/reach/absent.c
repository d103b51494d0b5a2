#include <heapcore/analysis/absent.h>

#include <heapcore/analysis/areas.h>

#include <inttypes.h>

// gcore leaves a shared file out without a word on whether it was writable. What the system
// installed was not.
static void list_unlisted_files(const struct hc_core *core, const hc_ranges *harmless,
				hc_ranges *out)
{
	HC_EACH(mapping, &core->mappings)
		if (!hc_mem_segment(&core->mem, mapping->range.start) &&
		    !hc_is_system_file(mapping->path))
			hc_ranges_subtract(mapping->range, harmless, out);
}

void hc_list_absent_memory(const struct hc_analysis *analysis, hc_ranges *out)
{
	const struct hc_core *core = analysis->core;
	HC_FREE_VEC hc_ranges harmless = {0};

	HC_EACH(claim, &analysis->heap->claims)
		HC_PUSH(&harmless, claim->range);
	HC_EACH(range, &analysis->roots->dead)
		HC_PUSH(&harmless, *range);
	// A module's data that was never written is as in its file, with no address of the heap.
	hc_core_module_ranges(core, &harmless);
	hc_record_ranges(analysis->record, &harmless);
	hc_ranges_normalize(&harmless);
	HC_EACH(segment, &core->mem.segments)
		if (segment->flags & HC_WRITE)
			hc_ranges_subtract(
				(struct hc_range){segment->range.start + segment->promised,
						  segment->range.end},
				&harmless, out);
	list_unlisted_files(core, &harmless, out);
}

void hc_write_absent_ranges(const struct hc_core *core, const hc_ranges *ranges,
			    struct hc_text *out)
{
	enum {
		MOST_NAMED = 4
	};

	for (size_t i = 0; i < HC_MIN(ranges->count, MOST_NAMED); i++) {
		const struct hc_mapping *mapping = hc_core_mapping(core, ranges->items[i].start);
		hc_text_printf(out, "%s0x%" PRIx64 "-0x%" PRIx64, i ? ", " : "",
			       ranges->items[i].start, ranges->items[i].end);
		if (mapping)
			hc_text_printf(out, " (%s)", mapping->path);
	}
	if (ranges->count > MOST_NAMED)
		hc_text_add(out, ", and more; see: list writable");
}

void hc_note_absent_memory(struct hc_analysis *analysis)
{
	HC_FREE_VEC hc_ranges absent = {0};
	HC_AUTO_TEXT names = {0};

	hc_list_absent_memory(analysis, &absent);
	hc_write_absent_ranges(analysis->core, &absent, &names);
	if (absent.count)
		hc_caveats_note(
			&analysis->caveats,
			"%s of writable memory is absent from the core; unless it was never "
			"touched, it may hold pointers to what is called leaked: %s",
			hc_human_size(hc_ranges_size(&absent)).text, names.chars);
}
