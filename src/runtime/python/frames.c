#include "runtime/python/frames.h"

#include "runtime/python/read.h"

enum {
	MOST_SLOTS = 1 << 16,
	MOST_FRAMES = 1 << 16,
	// Up to 3.10 the names of plain variables are followed by those of free ones and of cells.
	FREE_NAMES = 8,
	CELL_NAMES = 16
};

static uint64_t count_names(const struct hc_python *python, uint64_t code, unsigned list)
{
	uint64_t tuple = hc_python_peek(python, code, python->layout->code.names + list);

	return HC_MIN(hc_python_peek(python, tuple, HC_PY_LENGTH), MOST_SLOTS);
}

uint64_t hc_python_count_locals(const struct hc_python *python, uint64_t code)
{
	uint64_t count = count_names(python, code, 0);

	if (python->minor <= 10)
		count += count_names(python, code, CELL_NAMES) +
			 count_names(python, code, FREE_NAMES);
	return count;
}

uint64_t hc_python_local_name(const struct hc_python *python, uint64_t code, uint64_t index)
{
	static const unsigned lists[] = {0, CELL_NAMES, FREE_NAMES};

	for (size_t i = 0; i < (python->minor <= 10 ? HC_LENGTH(lists) : 1); i++) {
		uint64_t count = count_names(python, code, lists[i]);
		if (index < count)
			return hc_python_tuple_item(
				python,
				hc_python_peek(python, code, python->layout->code.names + lists[i]),
				index);
		index -= count;
	}
	return 0;
}

// Releases keep the top as an address, or as a count that is -1 while the frame runs.
static uint64_t read_top(const struct hc_python *python, const struct hc_python_frame *frame)
{
	uint64_t field = frame->address + python->layout->frame.top;
	uint64_t count = hc_mem_peek32(python->mem, field);

	if (python->minor <= 9 || python->minor >= 14)
		return hc_mem_peek(python->mem, field);
	return frame->locals + 8 * (count + (python->minor == 10 ? frame->local_count : 0));
}

bool hc_python_read_frame(const struct hc_python *python, uint64_t address,
			  struct hc_python_frame *out)
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t code =
		hc_python_untag(python, hc_mem_peek(python->mem, address + layout->frame.code));

	if (hc_python_kind_at(python, code) != HC_PY_CODE)
		return false;
	uint32_t stack_size = hc_python_peek(python, code, layout->code.stack_size);
	*out = (struct hc_python_frame){.address = address,
					.code = code,
					.locals = address + layout->frame.locals,
					.local_count = hc_python_count_locals(python, code)};
	out->end = out->locals + 8 * (out->local_count + HC_MIN(stack_size, MOST_SLOTS));
	out->top = read_top(python, out);
	if (out->top < out->locals || out->top > out->end)
		out->top = out->end;
	return true;
}

uint64_t hc_python_frame_within(const struct hc_python *python,
				const struct hc_python_object *object)
{
	enum {
		STATE_BEFORE_FRAME = 5, // in a generator
		CLEARED = 4,
		FRAME_POINTER = 24 // in a frame object
	};
	const struct hc_python_layout *layout = python->layout;
	uint64_t fields = object->address + python->extra;

	if (object->type->kind == HC_PY_GENERATOR && python->minor >= 11) {
		uint8_t state = hc_python_field(python, object,
						layout->frame.in_generator - STATE_BEFORE_FRAME);
		return state == CLEARED ? 0 : fields + layout->frame.in_generator;
	}
	if (object->type->kind != HC_PY_FRAME)
		return 0;
	if (python->minor <= 10)
		return object->address;
	// The object has room for the frame, and takes it over when the function returns.
	uint64_t frame = hc_python_field(python, object, FRAME_POINTER);
	return frame - object->address < object->size ? frame : 0;
}

void hc_python_list_frames(const struct hc_python *python, uint64_t state, hc_python_frames *out)
{
	const struct hc_python_layout *layout = python->layout;
	const struct hc_mem *mem = python->mem;
	uint64_t address = hc_mem_peek(mem, state + layout->thread.frame);
	HC_AUTO_MAP seen = {0};
	struct hc_python_frame frame;

	if (python->minor == 11 || python->minor == 12)
		address = hc_mem_peek(mem, address + (python->minor == 11 ? 8 : 0));
	for (; address && seen.count < MOST_FRAMES && !(*hc_map_at(&seen, address))++;
	     address = hc_mem_peek(mem, address + layout->frame.caller)) {
		uint8_t owner = hc_mem_peek32(mem, address + layout->frame.owner);
		if ((python->minor < 12 || owner < HC_PY_OWNED_BY_INTERPRETER) &&
		    hc_python_read_frame(python, address, &frame))
			HC_PUSH(out, frame);
	}
}

const struct hc_thread *hc_python_thread_of(const struct hc_python *python, uint64_t state)
{
	uint64_t handle = hc_mem_peek(python->mem, state + python->layout->thread.handle);

	HC_EACH(storage, &python->process->storage)
		if (storage->control_block == handle)
			return storage->thread;
	return NULL;
}

// In bytes. The free-threaded 3.14 gives each thread a copy of the code, listed in a table.
static uint64_t position_of(const struct hc_python *python, const struct hc_python_frame *frame)
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t position = hc_mem_peek(python->mem, frame->address + layout->frame.position);
	uint64_t start = frame->code + python->extra + layout->code.bytecode;

	if (python->minor <= 10)
		return (uint64_t)(uint32_t)position * (python->minor == 10 ? 2 : 1);
	if (python->minor >= 14 && python->extra) {
		uint64_t copy = hc_mem_peek32(python->mem, frame->address + layout->frame.top + 8);
		start = hc_mem_peek(python->mem,
				    hc_mem_peek(python->mem, start - 8) + 8 + 8 * copy);
	}
	return position - start;
}

unsigned hc_python_line_of(const struct hc_python *python, const struct hc_python_frame *frame)
{
	uint64_t bytes = hc_python_peek(python, frame->code, python->layout->code.lines);
	uint64_t length = hc_python_peek(python, bytes, HC_PY_LENGTH);
	uint64_t offset = position_of(python, frame);
	const uint8_t *start =
		hc_mem_view(python->mem, bytes + python->extra + HC_PY_BYTES_DATA, length);

	if (!start || offset >> 24)
		return 0;
	return (uint32_t)hc_python_peek(python, frame->code, python->layout->code.first_line) +
	       hc_python_lines_down(python->layout, start, length, offset);
}
