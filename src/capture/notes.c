#include <heapcore/capture/notes.h>

#include "capture/note_format.h"

#include <heapcore/util/times.h>

#include <inttypes.h>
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

bool hc_capture_date(const struct hc_core *core, uint64_t *date)
{
	struct hc_bytes note = hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_DATE);

	if (note.size < sizeof(*date))
		return false;
	memcpy(date, note.data, sizeof(*date));
	*date = *date <= HC_LATEST_DATE ? *date : 0;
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

void hc_capture_add_caveats(const struct hc_core *core, struct hc_caveats *caveats)
{
	static const char *const explanations[HC_UNREAD_CAUSES] = {
		[HC_UNREAD_REFUSED] = "the kernel refuses to read it, as it does secret memory",
		[HC_UNREAD_USERFAULT] = "the process fills it on demand with userfaultfd",
		[HC_UNREAD_CLOSED_OBJECT] =
			"it is shared, and may not be opened; run heapcore with sudo",
		[HC_UNREAD_ON_DISK] = "it is too much of a mapped file to fetch from disk"};
	struct hc_bytes note = hc_core_note(core, HC_NOTE_OWNER, HC_NOTE_UNREAD);
	struct {
		uint64_t first, bytes;
	} totals[HC_UNREAD_CAUSES] = {0};
	struct hc_unread_run run;

	for (size_t at = 0; at + sizeof(run) <= note.size; at += sizeof(run)) {
		memcpy(&run, note.data + at, sizeof(run));
		size_t cause = run.cause < HC_UNREAD_CAUSES ? run.cause : HC_UNREAD_REFUSED;
		if (!totals[cause].bytes)
			totals[cause].first = run.range.start;
		totals[cause].bytes += hc_range_size(run.range);
	}
	for (size_t cause = 0; cause < HC_UNREAD_CAUSES; cause++)
		if (totals[cause].bytes)
			hc_caveats_gap(caveats,
				       "%s of memory that may hold pointers, from 0x%" PRIx64
				       " on, could not be captured: %s",
				       hc_human_size(totals[cause].bytes).text, totals[cause].first,
				       explanations[cause]);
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
