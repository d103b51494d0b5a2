#include <heapcore/analysis/outside.h>

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>

#include <inttypes.h>

static const struct {
	const char *module, *runtime;
} runtimes[] = {
	{"libpython", "CPython"}, {"python", "CPython"},  {"libruby", "Ruby"},
	{"ruby", "Ruby"},	  {"libjvm", "the JVM"},  {"libnode", "V8"},
	{"libv8", "V8"},	  {"libcoreclr", ".NET"}, {"libmonosgen", "Mono"},
	{"libphp", "PHP"},	  {"libgo.", "Go"},	  {"libgc.", "Boehm's collector"},
};

// Go's linker puts a note with its own build id in the first page.
static bool is_go(const struct hc_core *core, const struct hc_module *module)
{
	static const char note[] = "\4\0\0\0Go\0";
	const uint8_t *page = module->is_executable
				      ? hc_mem_view(&core->mem, module->range.start, HC_PAGE)
				      : NULL;

	return page && memmem(page, HC_PAGE, note, sizeof(note));
}

const char *hc_own_heap_runtime(const struct hc_core *core)
{
	HC_EACH(module, &core->modules) {
		for (size_t i = 0; i < HC_LENGTH(runtimes); i++)
			if (hc_starts_with(module->name, runtimes[i].module))
				return runtimes[i].runtime;
		if (is_go(core, module))
			return "Go";
	}
	return NULL;
}

static uint64_t stored_bytes(const struct hc_mem *mem, struct hc_range range)
{
	uint64_t bytes = 0;

	HC_EACH_SPAN(span, mem, range)
		bytes += hc_range_size(span.range);
	return bytes;
}

void hc_note_outside_memory(struct hc_analysis *analysis)
{
	enum {
		WORTH_A_NOTE = 32 << 20
	};
	const struct hc_core *core = analysis->core;
	const char *runtime = hc_own_heap_runtime(core);
	uint64_t outside = 0, inside = 0;

	HC_EACH(root, &analysis->roots->ranges) {
		const struct hc_segment *segment = hc_mem_segment(&core->mem, root->range.start);
		if (root->kind == HC_ROOT_OTHER && segment->flags & HC_WRITE &&
		    !hc_core_mapping(core, root->range.start))
			outside += stored_bytes(&core->mem, root->range);
	}
	HC_EACH(region, &analysis->heap->regions)
		inside += hc_range_size(region->range);
	if (runtime)
		hc_caveats_note(&analysis->caveats,
				"%s keeps a heap of its own: %s of anonymous memory is outside "
				"malloc's view, and all of it counts as a root",
				runtime, hc_human_size(outside).text);
	else if (outside >= WORTH_A_NOTE && outside > inside)
		hc_caveats_note(
			&analysis->caveats,
			"the program mapped %s for itself, more than malloc holds; if it has an "
			"allocator of its own, leaks in that are outside malloc's view",
			hc_human_size(outside).text);
}

// gcore leaves a shared file out without a word on whether it was writable. What the system
// installed was not.
static void list_unlisted_files(const struct hc_core *core, const hc_ranges *harmless,
				hc_ranges *out)
{
	HC_EACH(mapping, &core->mappings)
		if (!hc_mem_segment(&core->mem, mapping->range.start) &&
		    !hc_starts_with(mapping->path, "/usr/") &&
		    !hc_starts_with(mapping->path, "/etc/"))
			hc_ranges_subtract(mapping->range, harmless, out);
}

static void list_absent(const struct hc_analysis *analysis, hc_ranges *out)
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

void hc_note_absent_memory(struct hc_analysis *analysis)
{
	enum {
		MOST_NAMED = 4
	};
	HC_FREE_VEC hc_ranges absent = {0};
	HC_AUTO_TEXT names = {0};

	list_absent(analysis, &absent);
	for (size_t i = 0; i < HC_MIN(absent.count, MOST_NAMED); i++) {
		const struct hc_mapping *mapping =
			hc_core_mapping(analysis->core, absent.items[i].start);
		hc_text_printf(&names, "%s0x%" PRIx64 "-0x%" PRIx64, i ? ", " : "",
			       absent.items[i].start, absent.items[i].end);
		if (mapping)
			hc_text_printf(&names, " (%s)", mapping->path);
	}
	if (absent.count)
		hc_caveats_note(
			&analysis->caveats,
			"%s of writable memory is absent from the core; unless it was never "
			"touched, it may hold pointers to what is called leaked: %s%s",
			hc_human_size(hc_ranges_size(&absent)).text, hc_text_get(&names),
			absent.count > MOST_NAMED ? ", and more; see: list writable" : "");
}
