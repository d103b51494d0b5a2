#include <heapcore/capture/notes.h>

#include "capture/note_format.h"

#include <stdio.h>

static bool read_exit_note(const struct hc_core *core, struct hc_exit_note *out)
{
	struct hc_bytes note = hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_EXIT);

	if (note.size < sizeof(*out))
		return false;
	memcpy(out, note.data, sizeof(*out));
	return true;
}

bool hc_capture_at_exit(const struct hc_core *core, uint32_t *tid)
{
	struct hc_exit_note note;

	if (!read_exit_note(core, &note))
		return false;
	*tid = note.tid;
	return true;
}

bool hc_capture_exit_caller(const struct hc_core *core, uint64_t registers[HC_MAX_REGISTERS])
{
	struct hc_exit_note note;

	if (!read_exit_note(core, &note) || !note.is_unwound)
		return false;
	memcpy(registers, note.registers, sizeof(note.registers));
	return true;
}

// Notes are aligned to four bytes only, so each run is copied out.
static uint64_t resident_below(struct hc_bytes runs, uint64_t address)
{
	struct hc_resident_run run;
	uint64_t bytes = 0;

	for (size_t low = 0, high = runs.size / sizeof(run); low < high;) {
		size_t middle = low + (high - low) / 2;
		memcpy(&run, runs.data + middle * sizeof(run), sizeof(run));
		if (run.range.start < address) {
			run.range.end = HC_MIN(run.range.end, address);
			bytes = run.bytes_before + hc_range_size(run.range);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return bytes;
}

bool hc_capture_resident(const struct hc_core *core, struct hc_range range, uint64_t *bytes)
{
	struct hc_bytes runs = hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_RESIDENT);

	if (!runs.size)
		return false;
	uint64_t counted = resident_below(runs, range.end) - resident_below(runs, range.start);
	*bytes = HC_MIN(counted, hc_range_size(range)); // a damaged note can say anything
	return true;
}

bool hc_capture_knows_kernel_pointers(const struct hc_core *core)
{
	return hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_HELD).data;
}

size_t hc_capture_kernel_pointer_count(const struct hc_core *core)
{
	return hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_HELD).size / sizeof(struct hc_held_value);
}

struct hc_kernel_pointer hc_capture_kernel_pointer(const struct hc_core *core, size_t index)
{
	static const char *const holders[] = {[HC_HOLDER_EPOLL] = "epoll fd",
					      [HC_HOLDER_IO_URING] = "io_uring fd",
					      [HC_HOLDER_TIMER] = "timer",
					      [HC_HOLDER_SIGNAL] = "queued signal"};
	struct hc_bytes note = hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_HELD);
	struct hc_held_value held;

	memcpy(&held, note.data + index * sizeof(held), sizeof(held));
	struct hc_kernel_pointer pointer = {.value = held.value};
	snprintf(pointer.holder, sizeof(pointer.holder), "%s %u",
		 held.holder < HC_LENGTH(holders) ? holders[held.holder] : "kernel object",
		 (unsigned)held.number);
	return pointer;
}
