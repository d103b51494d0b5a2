// `type` is the one static object that is its own type, and its size tells the release, or narrows
// it to two. The layout is believed only if it leads from the interpreter's variables to a thread
// that points back, and to a dict of modules with "sys" in it.
#include "runtime/python/discover.h"

#include "runtime/python/read.h"

enum {
	MEMBER_SIZE = 40, // the item size of `type`
	MOST_INTERPRETERS = 1 << 10,
	MOST_THREADS = 1 << 16
};

struct hc_range hc_python_static_data(const struct hc_core *core, const struct hc_module *module)
{
	// Types are initialized, so they come from the file, but for those that the loader copies
	// to the start of an executable's .bss.
	enum {
		COPIED = 128 << 10
	};
	uint64_t start = HC_MAX(module->data.start, module->relro.end), end = start;

	for (const struct hc_mapping *mapping;
	     end < module->data.end && (mapping = hc_core_mapping(core, end));)
		end = mapping->range.end;
	return (struct hc_range){start, HC_MIN(end + COPIED, module->data.end)};
}

static bool is_type_of_types(struct hc_python *python, uint64_t address, unsigned extra)
{
	const uint64_t wanted = 1ULL << HC_PY_TYPE_BIT | HC_PY_READY | HC_PY_COLLECTED;

	python->extra = extra;
	python->type_of_types = address;
	return hc_python_peek(python, address, HC_PY_TYPE_ITEM_SIZE) == MEMBER_SIZE &&
	       hc_python_peek(python, address, HC_PY_TYPE_DICT_OFFSET) == HC_PY_TYPE_DICT + extra &&
	       (hc_python_peek(python, address, HC_PY_TYPE_FLAGS) & wanted) == wanted;
}

static bool find_type_of_types(struct hc_python *python)
{
	const struct hc_core *core = python->process->core;

	HC_EACH(module, &core->modules) {
		struct hc_words words = {python->mem, .rest = hc_python_static_data(core, module)};
		while (hc_words_next(&words)) {
			uint64_t extra = words.address - words.value - HC_PY_TYPE;
			if ((extra == 0 || extra == 16) &&
			    is_type_of_types(python, words.value, extra))
				return true;
		}
	}
	return false;
}

static bool is_interpreter(const struct hc_python *python, uint64_t address)
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t thread = hc_mem_peek(python->mem, address + layout->interpreter.threads);

	if (!thread || hc_mem_peek(python->mem, thread + HC_PY_THREAD_INTERPRETER) != address)
		return false;
	uint64_t modules = hc_mem_peek(python->mem, address + layout->interpreter.modules);
	uint64_t type = hc_python_peek(python, modules, HC_PY_TYPE);
	return hc_python_peek(python, type, HC_PY_TYPE) == python->type_of_types &&
	       hc_python_look_up(python, modules, "sys");
}

// From 3.13 _PyRuntime starts with a cookie and the version.
static bool has_right_version(const struct hc_python *python, uint64_t runtime)
{
	const uint8_t *start = hc_mem_view(python->mem, runtime, 16);

	return python->minor < 13 ||
	       (start && !memcmp(start, "xdebugpy", 8) && start[10] == python->minor);
}

// _PyRuntime has the newest interpreter, then the main one. Most often they are the same.
static bool find_runtime(struct hc_python *python, bool has_one_interpreter)
{
	struct hc_words words = {python->mem, .rest = python->module->data};

	for (uint64_t before = 0; hc_words_next(&words); before = words.value) {
		if (!before || (before | words.value) % 8 ||
		    (before == words.value) != has_one_interpreter)
			continue;
		python->runtime = words.address - 8 - python->layout->first_interpreter;
		if (has_right_version(python, python->runtime) &&
		    is_interpreter(python, words.value) &&
		    (has_one_interpreter ||
		     hc_mem_peek(python->mem, before + python->layout->interpreter.next)))
			return true;
	}
	return false;
}

// Pushes the members of a list, up to the first that comes again.
static void follow_list(const struct hc_mem *mem, uint64_t first, uint64_t link, size_t most,
			hc_u64s *out)
{
	HC_AUTO_MAP seen = {0};

	for (uint64_t at = first; at && out->count < most && !(*hc_map_at(&seen, at))++;
	     at = hc_mem_peek(mem, at + link))
		HC_PUSH(out, at);
}

static void list_threads(struct hc_python *python)
{
	const struct hc_python_layout *layout = python->layout;
	const struct hc_mem *mem = python->mem;

	follow_list(mem, hc_mem_peek(mem, python->runtime + layout->first_interpreter),
		    layout->interpreter.next, MOST_INTERPRETERS, &python->interpreters);
	HC_EACH(interpreter, &python->interpreters)
		follow_list(mem, hc_mem_peek(mem, *interpreter + layout->interpreter.threads),
			    HC_PY_THREAD_NEXT, MOST_THREADS, &python->threads);
}

// Shutting down empties the list of interpreters, and drops the dicts of the built-in types or
// leaves them be, depending on the release. So only a layout that no row has is worth a note.
bool hc_python_discover(struct hc_python *python)
{
	if (python->mem->word != 8 || !find_type_of_types(python))
		return false;
	uint64_t size = hc_python_peek(python, python->type_of_types, HC_PY_TYPE_BASIC_SIZE);
	bool is_known = false;

	python->module =
		hc_core_module(python->process->core,
			       hc_python_peek(python, python->type_of_types, HC_PY_TYPE_DEALLOC));
	for (int has_one = 1; has_one >= 0 && python->module; has_one--) {
		for (python->layout = hc_python_layouts; python->layout->minor; python->layout++) {
			if (python->layout->heap_type_size != size ||
			    python->layout->extra != python->extra)
				continue;
			is_known = true;
			python->minor = python->layout->minor;
			if (find_runtime(python, has_one)) {
				list_threads(python);
				return true;
			}
		}
	}
	if (!is_known)
		hc_caveats_note(python->caveats,
				"this CPython's objects are not read: its layout is that of no "
				"release from 3.8 to 3.14");
	return false;
}
