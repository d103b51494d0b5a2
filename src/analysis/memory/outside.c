#include <heapcore/analysis/outside.h>

#include <heapcore/runtime/runtime.h>
#include <heapcore/util/text.h>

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

static bool is_read(const struct hc_heap *heap, const char *runtime)
{
	HC_EACH(allocator, &heap->allocators)
		if (allocator->ops->runtime && !strcmp(allocator->ops->runtime->title, runtime))
			return true;
	return false;
}

const char *hc_own_heap_runtime(const struct hc_analysis *analysis)
{
	const struct hc_core *core = analysis->core;

	HC_EACH(module, &core->modules) {
		for (size_t i = 0; i < HC_LENGTH(runtimes); i++)
			if (hc_starts_with(module->name, runtimes[i].module) &&
			    !is_read(analysis->heap, runtimes[i].runtime))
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
	const char *runtime = hc_own_heap_runtime(analysis);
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
