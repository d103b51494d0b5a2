// A thread that waits in the kernel cannot be in the middle of an update of the heap, so what looks
// torn there is damaged. A wrong answer either way costs a verdict.
//
// On x86 the kernel records the number of the call under way. On aarch64 it erases that record
// before it dumps, and x8 keeps the number long after the call has returned. The evidence there is
// the instruction, if the core has it; else the result of an interrupted call; else, and only as a
// hint, arguments that fit the number.
#include "core/activity.h"

#include <errno.h>

enum {
	MOST_CALLS = 1024,
	LARGEST_PID = 1 << 22, // descriptors are smaller too, and addresses larger
	RESUME_FLAG = 1 << 16, // in the eflags that a fault saves
};

// mmap, mprotect, munmap, brk, mremap, madvise
typedef uint16_t memory_calls[6];

static bool is_among(uint64_t call, const uint16_t *calls, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (calls[i] == call)
			return true;
	return false;
}

static bool is_other_call(uint64_t call, const memory_calls for_memory)
{
	return call < MOST_CALLS && !is_among(call, for_memory, sizeof(memory_calls) / 2);
}

// Older qemu writes the result register in place of the number.
static enum hc_activity x86_activity(int64_t call, int64_t result, const memory_calls for_memory)
{
	if (call == result && result == -EINTR)
		return HC_WAITS;
	if (!is_other_call(call, for_memory))
		return HC_RUNS;
	return call == result ? HC_MAY_WAIT : HC_WAITS;
}

enum hc_activity hc_x86_64_activity(const struct hc_mem *mem, const uint64_t *registers)
{
	(void)mem;
	return x86_activity((int64_t)registers[15], (int64_t)registers[10],
			    (memory_calls){9, 10, 11, 12, 25, 28});
}

enum hc_activity hc_i386_activity(const struct hc_mem *mem, const uint64_t *registers)
{
	(void)mem;
	return x86_activity((int32_t)registers[11], (int32_t)registers[6],
			    (memory_calls){192, 125, 91, 45, 163, 219});
}

static bool is_number(uint64_t value)
{
	return (uint32_t)(value + LARGEST_PID) < 2 * LARGEST_PID &&
	       (value >> 32 == 0 || value >> 32 == UINT32_MAX);
}

// The calls that can block or end the process, by the kinds of their first arguments.
static bool arguments_fit(uint64_t call, uint64_t first, uint64_t second)
{
	// The families of read, write, send, receive and epoll_wait; openat, connect, getdents64,
	// vmsplice, message queues and semaphores
	static const uint16_t number_then_buffer[] = {
		22,  56,  61,  63,  64,	 65,  66,  67,	68,  69,  70,  75,  182, 183,
		188, 189, 192, 193, 203, 206, 207, 211, 212, 243, 269, 286, 287, 441};
	// fcntl, ioctl, flock, close, syncs, splices and copies, pselect6, exits, waits for a
	// child, clock_nanosleep, kills, rt_sigprocmask, accepts, io_uring_enter
	static const uint16_t number[] = {25, 29,  32,	57,  71,  72,  76,  77,	 82,  83,  93, 94,
					  95, 115, 129, 130, 131, 135, 202, 242, 260, 285, 426};
	// io_getevents, ppoll, futexes, nanosleep, waits for a signal, getrandom
	static const uint16_t pointer[] = {4, 73, 98, 101, 133, 137, 278, 292, 449};
	// sync, sched_yield, restart_syscall
	static const uint16_t none[] = {81, 124, 128};

	if (is_among(call, number_then_buffer, HC_LENGTH(number_then_buffer)))
		return is_number(first) && !is_number(second);
	if (is_among(call, number, HC_LENGTH(number)))
		return is_number(first);
	if (is_among(call, pointer, HC_LENGTH(pointer)))
		return !first || !is_number(first);
	return is_among(call, none, HC_LENGTH(none));
}

// A call that is to be restarted has the program counter at its instruction, and any other after
// it.
static enum hc_activity aarch64_activity(const struct hc_mem *mem, uint64_t pc, uint64_t call,
					 uint64_t x0, uint64_t x1)
{
	const uint32_t svc = 0xd4000001;
	uint32_t code[2];

	if (!is_other_call(call, (memory_calls){222, 226, 215, 214, 216, 233}))
		return HC_RUNS;
	if (hc_mem_read(mem, pc - sizeof(*code), code, sizeof(code)))
		return code[0] == svc || code[1] == svc ? HC_WAITS : HC_RUNS;
	if ((int64_t)x0 == -EINTR)
		return HC_WAITS;
	return arguments_fit(call, x0, x1) ? HC_MAY_WAIT : HC_RUNS;
}

enum hc_activity hc_aarch64_activity(const struct hc_mem *mem, const uint64_t *registers)
{
	return aarch64_activity(mem, registers[32], registers[8], registers[0], registers[1]);
}

// The number of a call is gone, but those for memory return an address, or take one and return 0.
static bool was_memory_call(int64_t result, uint64_t argument)
{
	if (result)
		return (uint64_t)result % HC_PAGE == 0 && (uint64_t)result > LARGEST_PID;
	return argument % HC_PAGE == 0 && argument > LARGEST_PID;
}

// The number of the trap stays in every later signal's frame, so the flag must confirm it.
static bool x86_faulted(const struct hc_mem *mem, uint64_t trap_at, uint64_t flags_at)
{
	return hc_mem_peek(mem, trap_at) && hc_mem_peek(mem, flags_at) & RESUME_FLAG;
}

bool hc_x86_64_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	// The instruction for a call leaves the address after it in rcx.
	bool was_in_call = hc_mem_peek(mem, sp_at - 8) - hc_mem_peek(mem, sp_at + 8) <= 2;

	return !x86_faulted(mem, sp_at + 40, sp_at + 16) &&
	       (!was_in_call ||
		was_memory_call(hc_mem_peek(mem, sp_at - 16), hc_mem_peek(mem, sp_at - 56)));
}

bool hc_i386_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t pc = hc_mem_peek(mem, sp_at + 28);
	// Calls go through the vDSO, the only code that cores hold, and end with int $0x80.
	bool was_in_call = (uint16_t)hc_mem_peek(mem, pc - 2) == 0x80cd ||
			   (uint16_t)hc_mem_peek(mem, pc) == 0x80cd;

	return !x86_faulted(mem, sp_at + 20, sp_at + 36) &&
	       (!was_in_call ||
		was_memory_call(hc_mem_peek(mem, sp_at + 16), hc_mem_peek(mem, sp_at + 4)));
}

// A fault's address stays in every later frame too. At the fault, some register is near it.
static bool aarch64_faulted(const struct hc_mem *mem, uint64_t x0_at)
{
	uint64_t address = hc_mem_peek(mem, x0_at - 8);

	for (uint64_t at = x0_at; address && at <= x0_at + 32 * 8; at += 8)
		if (address - hc_mem_peek(mem, at) + HC_PAGE < 2 * HC_PAGE)
			return true;
	return false;
}

bool hc_aarch64_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t x0_at = sp_at - 31 * 8;

	return !aarch64_faulted(mem, x0_at) &&
	       aarch64_activity(mem, hc_mem_peek(mem, sp_at + 8), hc_mem_peek(mem, x0_at + 8 * 8),
				hc_mem_peek(mem, x0_at), hc_mem_peek(mem, x0_at + 8)) != HC_WAITS;
}
