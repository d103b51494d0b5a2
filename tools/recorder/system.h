// SPDX-License-Identifier: MIT
// Every system call that the recorder makes. A call that the program's seccomp rules would not
// allow is not made, and fails. None of these changes errno.
#pragma once

#include "recorder.h"
#include "seccomp_filter.h"

#include <time.h>

#pragma GCC visibility push(hidden)

// system.c. Takes the C library's syscall(), since the name leads to the recorder's own.
void hcr_system_start(long (*make_call)(long, ...));
// Private zeroed memory, or NULL.
void *hcr_system_map(size_t size);
void hcr_system_unmap(uintptr_t start, size_t size);
void hcr_system_advise(uintptr_t start, size_t size, int advice);
bool hcr_system_protect(uintptr_t start, size_t size, int protection);
// False also where the kernel cannot be asked.
bool hcr_system_can_read(uintptr_t address);
// Has the kernel copy the process's own memory. False where that is unreadable, or not allowed.
bool hcr_system_copy(void *to, uintptr_t from, size_t size);
// 0 where the kernel cannot be asked.
long hcr_system_process_id(void);
// Gives way to other threads for a moment, or returns at once.
void hcr_system_nap(void);
void hcr_system_complain(const char *message);
// Nanoseconds. The coarse clock stands in for the precise one where need be, and 0 for both.
uint64_t hcr_system_time(void);

// True where reading the coarse clock is sure to be safe.
extern bool hcr_has_coarse_clock;
extern int (*hcr_read_clock)(clockid_t clock, struct timespec *out);

static inline uint64_t hcr_system_coarse_time(void)
{
	struct timespec now;

	if (!hcr_has_coarse_clock || hcr_read_clock(CLOCK_MONOTONIC_COARSE, &now))
		return 0;
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// A copy of a seccomp filter that the kernel has accepted.
struct hcr_seccomp_filter {
	const struct hcr_seccomp_filter *previous;
	struct sock_filter code[];
};

// No call is made between these two. With `awaits_threads`, those under way end first.
void hcr_system_suspend(bool awaits_threads);
void hcr_system_resume(void);
// Each holds from now on, for all threads.
void hcr_system_obey(struct hcr_seccomp_filter *filter);
void hcr_system_forbid_calls(void);
void hcr_system_forbid_precise_clock(void);

// sandbox.c. What a call of the program's is about to forbid.
struct hcr_restriction {
	enum {
		HCR_RESTRICTS_NOTHING,
		HCR_RESTRICTS_CLOCK,
		HCR_RESTRICTS_BY_FILTER,
		HCR_RESTRICTS_ALL,
	} kind;
	bool is_for_all_threads;
	const struct sock_fprog *filter;
};
// Takes the number of a system call, and its first three arguments.
struct hcr_restriction hcr_sandbox_classify(long number, long first, long second, long third);
// Before and after the call. No memory may be taken in a handler that interrupted the recorder.
void hcr_sandbox_prepare(const struct hcr_restriction *restriction, bool may_take_memory);
void hcr_sandbox_finish(const struct hcr_restriction *restriction, long result,
			bool may_take_memory);

#pragma GCC visibility pop
