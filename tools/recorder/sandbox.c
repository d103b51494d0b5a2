// SPDX-License-Identifier: MIT
// Follows the calls by which a program gives up system calls, or the processor's time counter.
#include "system.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
	// Mapped beforehand and left untouched, since mmap may be forbidden afterwards.
	RESERVE_BYTES = 16 << 20,
};

static struct hcr_restriction classify_prctl(long option, long mode, long filter)
{
	if ((int)option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)
		return (struct hcr_restriction){.kind = HCR_RESTRICTS_CLOCK};
	if ((int)option == PR_SET_SECCOMP && (int)mode == SECCOMP_MODE_STRICT)
		return (struct hcr_restriction){.kind = HCR_RESTRICTS_ALL};
	if ((int)option == PR_SET_SECCOMP && filter)
		return (struct hcr_restriction){.kind = HCR_RESTRICTS_BY_FILTER,
						.filter = HCR_AT(const struct sock_fprog, filter)};
	return (struct hcr_restriction){.kind = HCR_RESTRICTS_NOTHING};
}

// Libraries find out what the kernel supports by calls that must fail, as with no filter.
static struct hcr_restriction classify_seccomp(unsigned operation, unsigned flags, long filter)
{
	if (operation == SECCOMP_SET_MODE_STRICT && !flags)
		return (struct hcr_restriction){.kind = HCR_RESTRICTS_ALL};
	if (operation != SECCOMP_SET_MODE_FILTER || !filter)
		return (struct hcr_restriction){.kind = HCR_RESTRICTS_NOTHING};
	return (struct hcr_restriction){.kind = HCR_RESTRICTS_BY_FILTER,
					.is_for_all_threads = flags & SECCOMP_FILTER_FLAG_TSYNC,
					.filter = HCR_AT(const struct sock_fprog, filter)};
}

struct hcr_restriction hcr_sandbox_classify(long number, long first, long second, long third)
{
	if (number == SYS_prctl)
		return classify_prctl(first, second, third);
	if (number == SYS_seccomp)
		return classify_seccomp(first, second, third);
	return (struct hcr_restriction){.kind = HCR_RESTRICTS_NOTHING};
}

void hcr_sandbox_prepare(const struct hcr_restriction *restriction, bool may_take_memory)
{
	if (may_take_memory && restriction->kind != HCR_RESTRICTS_CLOCK)
		hcr_memory_reserve(RESERVE_BYTES);
	hcr_system_suspend(restriction->is_for_all_threads);
}

static bool copy_filter(const struct sock_fprog *original)
{
	size_t size = original->len * sizeof(*original->filter);
	struct hcr_seccomp_filter *copy = hcr_memory_take(sizeof(*copy) + size);

	if (!copy)
		return false;
	memcpy(copy->code, original->filter, size);
	hcr_system_obey(copy);
	return true;
}

// A positive result is a descriptor, or a thread that could not take the filter. Either way the
// kernel has read and checked the filter, and obeying one too many does no harm.
void hcr_sandbox_finish(const struct hcr_restriction *restriction, long result,
			bool may_take_memory)
{
	if (result >= 0 && restriction->kind == HCR_RESTRICTS_CLOCK)
		hcr_system_forbid_precise_clock();
	else if (result >= 0 &&
		 !(restriction->filter && may_take_memory && copy_filter(restriction->filter)))
		hcr_system_forbid_calls();
	hcr_system_resume();
}
