// Frames of Python functions: running, or suspended in a generator or a traceback.
#pragma once

#include "runtime/python/state.h"

struct hc_python_frame {
	uint64_t address, code;
	uint64_t locals, local_count; // the address of the first, and how many have names
	uint64_t end;		      // of the room for its stack of values, which follows them
	uint64_t top; // of that stack; the same as `end` where the frame is running and cannot say
};

// False where no frame of a Python function is there.
bool hc_python_read_frame(const struct hc_python *python, uint64_t address,
			  struct hc_python_frame *out);
// The address of the frame in a generator or in a frame object, or 0 where it holds none.
uint64_t hc_python_frame_within(const struct hc_python *python,
				const struct hc_python_object *object);

typedef HC_VEC(struct hc_python_frame) hc_python_frames;
// Appends the frames of a thread state, innermost first.
void hc_python_list_frames(const struct hc_python *python, uint64_t state, hc_python_frames *out);
// NULL where the core has no such thread.
const struct hc_thread *hc_python_thread_of(const struct hc_python *python, uint64_t state);

// The str that names a local variable, or 0.
uint64_t hc_python_local_name(const struct hc_python *python, uint64_t code, uint64_t index);
uint64_t hc_python_count_locals(const struct hc_python *python, uint64_t code);
// 0 where unknown.
unsigned hc_python_line_of(const struct hc_python *python, const struct hc_python_frame *frame);

// From 3.14 a word of a frame may be a small int, or have a flag in its lowest bit.
static inline uint64_t hc_python_untag(const struct hc_python *python, uint64_t word)
{
	return python->minor < 14 ? word : (word & 3) == 3 ? 0 : word & ~1ULL;
}
