#include "capture/continuation.h"

#include "capture/continuation_code.h"
#include "capture/reader.h"

#include <heapcore/core/mem.h>

#include <elf.h>
#include <sys/ptrace.h>

enum {
	RED_ZONE = 128
};

// Through ptrace, which needs no open file and obeys no protection.
static bool read_words(pid_t tid, uint64_t address, void *out, size_t size)
{
	return hc_reader_force(&(struct hc_reader){tid, -1}, address, out, size);
}

static bool write_word(pid_t tid, uint64_t address, const uint8_t *word)
{
	return !ptrace(PTRACE_POKEDATA, tid, (uintptr_t)address, (uintptr_t)hc_load(word, 8));
}

static bool has_room_for_code(pid_t tid, struct hc_range vdso, size_t size)
{
	Elf64_Ehdr header;

	// The section headers are the last of the image.
	return hc_range_size(vdso) && read_words(tid, vdso.start, &header, sizeof(header)) &&
	       header.e_shoff &&
	       header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) + size <= hc_range_size(vdso);
}

// An earlier capture may have left the code there, or a part of it.
static bool place_code(pid_t tid, uint64_t address, struct hc_continuation_code code)
{
	HC_FREE uint8_t *present = hc_alloc(1, code.size);

	if (!read_words(tid, address, present, code.size))
		return false;
	for (size_t at = 0; at < code.size; at += 8)
		if (hc_load(present + at, 8) && memcmp(present + at, code.bytes + at, 8) != 0)
			return false;
	for (size_t at = 0; at < code.size; at += 8)
		if (memcmp(present + at, code.bytes + at, 8) != 0 &&
		    !write_word(tid, address + at, code.bytes + at))
			return false;
	return true;
}

static bool place_on_stack(pid_t tid, const hc_areas *areas, uint64_t address,
			   const struct hc_continuation *continuation)
{
	const struct hc_area *stack = HC_RANGE_FIND(areas, continuation->original.sp - 1);

	// ptrace never waits for a page fault, but it would write into the guard of a full stack.
	// The main thread's stack grows as needed.
	if (!stack || !(stack->flags & HC_WRITE) ||
	    (address < stack->range.start && strcmp(stack->name, "[stack]") != 0))
		return false;
	for (size_t at = 0; at < sizeof(*continuation); at += 8)
		if (!write_word(tid, address + at, (const uint8_t *)continuation + at))
			return false;
	return true;
}

static struct hc_range find_vdso(const hc_areas *areas)
{
	HC_EACH(area, areas)
		if (area->is_vdso)
			return area->range;
	return (struct hc_range){0};
}

uint64_t hc_continuation_address(const struct hc_syscall *original)
{
	return hc_align_down(original->sp - RED_ZONE - sizeof(struct hc_continuation), 16);
}

// The thread enters the routine as if the routine's first call had been interrupted.
bool hc_continuation_start(pid_t tid, const hc_areas *areas,
			   const struct hc_continuation *continuation)
{
	struct hc_continuation_code code = hc_continuation_code();
	struct hc_range vdso = find_vdso(areas);
	uint64_t routine = vdso.end - code.size;
	struct hc_syscall first = {.result = HC_RESTART,
				   .sp = hc_continuation_address(&continuation->original),
				   .flags = continuation->original.flags};

	if (continuation->original.is_32_bit || !has_room_for_code(tid, vdso, code.size) ||
	    !place_code(tid, routine, code) || !place_on_stack(tid, areas, first.sp, continuation))
		return false;
	if (continuation->gate.fd >= 0) {
		first.number = HC_SYS_POLL;
		first.arguments[0] = first.sp + offsetof(struct hc_continuation, gate);
		first.arguments[1] = 1;
		first.arguments[2] = continuation->gate_milliseconds;
		first.pc = routine + code.after_gate;
	} else {
		first.number = continuation->steps[0].number;
		memcpy(first.arguments, continuation->steps[0].arguments, sizeof(first.arguments));
		first.pc = routine + code.after_step;
	}
	return hc_syscall_write(tid, &first);
}

static bool is_in_routine(pid_t tid, uint64_t pc, size_t offset, struct hc_continuation_code code)
{
	if ((pc - offset + code.size) % HC_PAGE)
		return false;
	HC_FREE uint8_t *present = hc_alloc(1, code.size);
	return read_words(tid, pc - offset, present, code.size) &&
	       !memcmp(present, code.bytes, code.size);
}

bool hc_continuation_find(pid_t tid, const struct hc_syscall *call, struct hc_continuation *out)
{
	struct hc_continuation_code code = hc_continuation_code();
	bool is_step = is_in_routine(tid, call->pc, code.after_step, code);

	if ((!is_step && !is_in_routine(tid, call->pc, code.after_gate, code)) ||
	    !read_words(tid, call->sp, out, sizeof(*out)))
		return false;
	out->original.is_32_bit = false; // the memory is the program's, and may hold anything
	uint64_t total = out->total + (is_step && call->result > 0 ? call->result : 0);
	out->original.result = total ? (int64_t)total : call->result;
	return true;
}

void hc_continuation_hide(pid_t tid, void *registers)
{
	struct hc_continuation continuation;
	struct hc_syscall call;

	if (hc_syscall_read(tid, &call) && hc_continuation_find(tid, &call, &continuation))
		hc_syscall_store(&continuation.original, registers);
}
