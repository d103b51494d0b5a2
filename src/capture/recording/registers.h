// The general registers of an x86-64 thread, as ptrace has them.
#pragma once

#include <heapcore/util/alloc.h>

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

struct hc_x86_registers {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	int64_t call; // negative outside of a system call
	uint64_t rip, cs, flags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;
};

// The results with which the kernel marks a call that it will run again, unless a signal handler
// runs first and: lacks SA_RESTART; never; always; always.
enum {
	HC_RESTART_IF_WANTED = -512,
	HC_RESTART_ALWAYS = -513,
	HC_RESTART_IF_UNHANDLED = -514,
	HC_RESTART_REST = -516
};

static inline bool hc_x86_registers_read(pid_t tid, struct hc_x86_registers *out)
{
	struct iovec set = {out, sizeof(*out)};

	*out = (struct hc_x86_registers){0};
	return !ptrace(PTRACE_GETREGSET, tid, (uintptr_t)NT_PRSTATUS, &set) &&
	       set.iov_len == sizeof(*out);
}

// All in one step.
static inline bool hc_x86_registers_write(pid_t tid, struct hc_x86_registers registers)
{
	return !ptrace(PTRACE_SETREGSET, tid, (uintptr_t)NT_PRSTATUS,
		       &(struct iovec){&registers, sizeof(registers)});
}

// True for a thread that was waiting in a system call, and will go back into it.
static inline bool hc_x86_is_waiting(const struct hc_x86_registers *registers)
{
	int64_t result = (int64_t)registers->rax;

	return registers->call >= 0 &&
	       (result == HC_RESTART_REST ||
		(result >= HC_RESTART_IF_UNHANDLED && result <= HC_RESTART_IF_WANTED));
}
