#include <heapcore/analysis/blind_spots.h>

#include <heapcore/analysis/absent.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/capture/notes.h>
#include <heapcore/graph/search.h>

void hc_note_kernel_pointers(struct hc_analysis *analysis)
{
	// Each hands the kernel a word that comes back later. Only the first two show in /proc.
	static const struct {
		const char *function, *place;
	} calls[] = {{"epoll_ctl", "epoll_data"},
		     {"timer_create", "a timer's sigev_value"},
		     {"io_submit", "a request for asynchronous I/O"},
		     {"io_uring_submit", "io_uring's user_data"}};
	bool is_captured = hc_capture_knows_kernel_pointers(analysis->core);

	for (size_t i = is_captured ? 2 : 0; i < HC_LENGTH(calls); i++) {
		const struct hc_module *module =
			hc_binaries_find_importer(analysis->binaries, calls[i].function);
		if (!module)
			continue;
		hc_caveats_note(
			&analysis->caveats,
			"%s calls %s, and a block whose only pointer is in %s looks lost, since "
			"the kernel holds that%s",
			module->name, calls[i].function, calls[i].place,
			i < 2 ? "; --pid and --run read such pointers" : "");
		return;
	}
}

// Stacks and signal stacks that were never used are the commonest absent memory.
static bool has_guard_below(const struct hc_mem *mem, struct hc_range range)
{
	enum {
		LARGEST_GUARD = 64 << 10
	};
	const struct hc_segment *below = hc_mem_segment(mem, range.start - 1);

	return below && !below->flags && hc_range_size(below->range) <= LARGEST_GUARD;
}

// The kernel leaves out a mapping that was never touched just as one under MADV_DONTDUMP, so only
// what cannot matter is ruled out: what nothing points into, and what is too small for the
// pointers. heapcore's own cores say themselves what they lack, and leave out only files without a
// word.
static void list_risky(struct hc_analysis *analysis, const uint64_t *anchored, hc_ranges *out)
{
	const struct hc_core *core = analysis->core;
	HC_FREE_VEC hc_ranges absent = {0};
	HC_FREE_VEC hc_sought_list possible = {0};

	hc_list_absent_memory(analysis, &absent);
	HC_SORT(&absent, hc_compare_u64);
	HC_EACH(range, &absent)
		if (!has_guard_below(&core->mem, *range) &&
		    (core->writer != HC_WRITER_HEAPCORE || hc_core_mapping(core, range->start)))
			HC_PUSH(&possible, {.range = *range});
	hc_search_pointers(analysis->roots, anchored, &possible);
	HC_EACH(sought, &possible)
		if (sought->is_found)
			HC_PUSH(out, sought->range);
}

static void *build_risk(struct hc_analysis *analysis)
{
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	size_t count = analysis->heap->count;
	HC_FREE_VEC hc_ranges risky = {0};
	HC_AUTO_TEXT names = {0};

	if (leaked && hc_bitmap_next(leaked, 0, count) < count)
		list_risky(analysis, hc_analysis_anchored(analysis), &risky);
	const uint64_t *unreferenced = risky.count ? hc_analysis_unreferenced(analysis) : NULL;
	if (!unreferenced || hc_bitmap_count(unreferenced, count) >
				     hc_ranges_size(&risky) / analysis->core->mem.word)
		return hc_strdup("");
	hc_write_absent_ranges(analysis->core, &risky, &names);
	return hc_format(
		"the program points into writable memory that the core lacks (%s), which may "
		"hold the pointers to what looks leaked; use --pid or --run, which read it",
		hc_text_get(&names));
}

const char *hc_analysis_false_leak_risk(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_risk, free};
	const char *sentence = hc_analysis_stage(analysis, &stage);

	return sentence && *sentence ? sentence : NULL;
}
