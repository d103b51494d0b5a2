// SPDX-License-Identifier: MIT
// Reads the calling thread's Python frames. The two functions of Python's that it calls only load a
// variable, and need no lock.
//
// The frames hold references to their code, and objects never move, so other threads change nothing
// that is read here. The exception is a thread that ends the interpreter and frees the states of
// daemon threads. It first clears Py_IsInitialized(), which is therefore asked at every step.
#include "python_layout.h"
#include "script.h"

#include <pthread.h>

enum {
	MOST_VISITED = 4 * HCR_MOST_SCRIPT_FRAMES, // with those that only mark a call from C
	FREE_THREADED_EXTRA = 16,
	LARGEST_CODE = 1 << 24,
	TELLING_BYTES = 48, // at each end of a line table
};

static struct {
	const struct hc_python_layout *layout;
	uintptr_t code_type;
	int (*is_initialized)(void);
	void *(*thread_state)(void);
} python;

// `heapcore --record --run` sets PYTHONMALLOC for whichever Python may start, but the free-threaded
// build has no such allocator and would end at once. Python takes an empty value for none.
static void prepare(void)
{
	const char *value = hcr_setting("PYTHONMALLOC=");

	if (strcmp(value, "malloc") == 0 && hcr_symbol_first("_Py_MergeZeroLocalRefcount"))
		*(char *)value = '\0';
}

static uint64_t word_at(uintptr_t address)
{
	return *HCR_AT(const uintptr_t, address);
}

// Before 3.11 no variable has the release. Releases whose `type` has one size have the same frames.
static const struct hc_python_layout *find_layout(uintptr_t type, unsigned minor)
{
	unsigned extra = word_at(type + HC_PY_TYPE) == type ? 0 : FREE_THREADED_EXTRA;

	for (const struct hc_python_layout *layout = hc_python_layouts; layout->minor; layout++)
		if (layout->extra == extra &&
		    layout->heap_type_size == word_at(type + extra + HC_PY_TYPE_BASIC_SIZE) &&
		    (minor ? layout->minor == minor : layout->minor <= 10))
			return layout;
	return NULL;
}

static bool recognize(const struct hcr_image *image, struct hcr_interpreter *out)
{
	uintptr_t is_initialized = hcr_image_symbol(image, "Py_IsInitialized");

	if (!is_initialized)
		return false;
	uintptr_t version = hcr_image_symbol(image, "Py_Version");
	uintptr_t type = hcr_image_variable(image, "PyType_Type");
	out->major = version ? word_at(version) >> 24 : 0;
	out->minor = version ? word_at(version) >> 16 : 0;
	python.is_initialized = (int (*)(void))is_initialized;
	python.thread_state =
		(void *(*)(void))hcr_image_symbol(image, "PyGILState_GetThisThreadState");
	python.code_type = hcr_image_variable(image, "PyCode_Type");
	python.layout = type ? find_layout(type, out->minor) : NULL;
	out->is_known = python.layout && python.thread_state && python.code_type &&
			hcr_image_symbol(image, "Py_InitializeFromConfig"); // new in 3.8
	return true;
}

static bool begin(struct hcr_script_walk *walk)
{
	const struct hc_python_layout *layout = python.layout;
	uintptr_t state = python.is_initialized() ? (uintptr_t)python.thread_state() : 0;

	if (!state ||
	    hcr_script_load(walk, state + layout->thread.handle) != (uintptr_t)pthread_self())
		return false;
	walk->top = hcr_script_load(walk, state + layout->thread.frame);
	if ((layout->minor == 11 || layout->minor == 12) && walk->top && python.is_initialized())
		walk->top = hcr_script_load(walk, walk->top + (layout->minor == 11 ? 8 : 0));
	return walk->top;
}

static uint64_t field(struct hcr_script_walk *walk, uintptr_t object, unsigned offset)
{
	return hcr_script_load(walk, object + python.layout->extra + offset);
}

static bool read_str(struct hcr_script_walk *walk, uintptr_t str, bool is_path,
		     struct hcr_characters *out)
{
	const struct hc_python_layout *layout = python.layout;
	unsigned form = (uint32_t)field(walk, str, HC_PY_STR_STATE) >> layout->str_kind_bit;
	unsigned width = form & HC_PY_STR_WIDTH;
	uint64_t length = field(walk, str, HC_PY_LENGTH);
	uint64_t most = is_path ? HCR_LONGEST_PATH : HCR_LONGEST_FUNCTION;
	uintptr_t start = !(form & HC_PY_STR_COMPACT) ? field(walk, str, layout->compact_text)
			  : form & HC_PY_STR_ASCII    ? str + layout->extra + layout->ascii_text
						      : str + layout->extra + layout->compact_text;

	if (!start || (width != 1 && width != 2 && width != 4))
		return false;
	if (is_path && length > most)
		start += (length - most) * width;
	*out = (struct hcr_characters){HCR_AT(const uint8_t, start), length < most ? length : most,
				       form & HC_PY_STR_ASCII ? 0 : width};
	return hcr_script_can_read(walk, start, hcr_characters_size(*out));
}

// In bytes; 0 before the first instruction. The free-threaded 3.14 gives each thread a copy of the
// code, listed in a table.
static uint64_t position_of(struct hcr_script_walk *walk, uintptr_t frame, uintptr_t code)
{
	const struct hc_python_layout *layout = python.layout;
	uint64_t position = hcr_script_load(walk, frame + layout->frame.position);
	uintptr_t start = code + layout->extra + layout->code.bytecode;

	if (layout->minor >= 14 && layout->extra) {
		uint32_t copy = hcr_script_load(walk, frame + layout->frame.top + 8);
		start = hcr_script_load(walk, hcr_script_load(walk, start - 8) + 8 + 8ULL * copy);
	}
	position = layout->minor <= 10
			   ? (uint64_t)(uint32_t)position * (layout->minor == 10 ? 2 : 1)
			   : position - start;
	return position < LARGEST_CODE ? position : 0;
}

// Finding the line takes as long as the function is, so the place is cached. Code that is compiled
// later may get the same addresses, so the key also has the names, and both ends of the line table.
static uint64_t place_of(struct hcr_script_walk *walk, uintptr_t code, uint64_t position)
{
	const struct hc_python_layout *layout = python.layout;
	uint32_t first_line = field(walk, code, layout->code.first_line);
	uintptr_t lines = field(walk, code, layout->code.lines);
	uint64_t size = field(walk, lines, HC_PY_LENGTH);
	const uint8_t *table = HCR_AT(const uint8_t, lines + layout->extra + HC_PY_BYTES_DATA);
	struct hcr_characters file, function;

	if (!first_line || size >= LARGEST_CODE ||
	    !hcr_script_can_read(walk, (uintptr_t)table, size) ||
	    !read_str(walk, field(walk, code, layout->code.file), true, &file) ||
	    !read_str(walk, field(walk, code, layout->code.name), false, &function))
		return 0;
	size_t head = size < TELLING_BYTES ? size : TELLING_BYTES;
	size_t tail = size - head < TELLING_BYTES ? size - head : TELLING_BYTES;
	uint64_t key = hcr_hash_bytes(code, file.start, hcr_characters_size(file)) +
		       hcr_hash_bytes(position << 32 | first_line, function.start,
				      hcr_characters_size(function)) +
		       hcr_hash_bytes(lines, table, head) +
		       hcr_hash_bytes(size << 32, table + size - tail, tail);
	uint64_t place = hcr_places_recall(key);
	if (place)
		return place;
	int64_t line = first_line + hc_python_lines_down(layout, table, size, position);
	place = hcr_places_find(HCR_PYTHON, &file, &function, line > 0 ? line : 0);
	if (!place)
		walk->has_failed = true;
	hcr_places_remember(key, place);
	return place;
}

// 0 for a frame that only marks a call from C, and for one whose code is being freed.
static uintptr_t code_of(struct hcr_script_walk *walk, uintptr_t frame)
{
	const struct hc_python_layout *layout = python.layout;

	if (layout->minor >= 12 && (uint8_t)hcr_script_load(walk, frame + layout->frame.owner) >=
					   HC_PY_OWNED_BY_INTERPRETER)
		return 0;
	uintptr_t code = hcr_script_load(walk, frame + layout->frame.code) & ~(uintptr_t)1;
	if (!code || field(walk, code, HC_PY_TYPE) != python.code_type)
		return 0;
	return layout->extra || hcr_script_load(walk, code) ? code : 0;
}

static void read_frames(struct hcr_script_walk *walk)
{
	uintptr_t frame = walk->top;

	for (unsigned visited = 0; frame && !walk->has_failed && visited < MOST_VISITED &&
				   walk->depth < HCR_MOST_SCRIPT_FRAMES && python.is_initialized();
	     visited++) {
		uintptr_t code = code_of(walk, frame);
		uint64_t place = code ? place_of(walk, code, position_of(walk, frame, code)) : 0;
		if (place) {
			hcr_thread.frames[walk->depth++] = place;
			walk->mode = HCR_READ_DIRECTLY;
		}
		frame = hcr_script_load(walk, frame + python.layout->frame.caller);
	}
	walk->has_failed |= !python.is_initialized();
}

const struct hcr_script_reader hcr_python_reader = {prepare, recognize, begin, read_frames};
