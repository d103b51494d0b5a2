// SPDX-License-Identifier: MIT
// Where the allocator's functions lead while heapcore is attached. One function serves all that
// have a shape, so arguments are passed on as plain words. No thread counts as a user of the tables
// while it is in the original function, which may block or throw.
#include "attached.h"

#include <sys/syscall.h>

// As in wrappers.c: its frame lies where hcr_scrub() reaches it.
#ifdef __x86_64__
#define APART __attribute__((noinline, force_align_arg_pointer))
#else
#define APART __attribute__((noinline))
#endif

typedef void *any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static __thread struct {
	bool is_allocating, is_following;
} own __attribute__((tls_model("initial-exec")));

// The allocator's functions call each other, and only the outermost call is the program's. The flag
// alone would not do, since an exception leaves it set; nor the caller, which may be strdup().
static bool is_nested(uintptr_t caller)
{
	return own.is_allocating &&
	       (hcr_is_own_code(caller) || (caller >= hcr_attachment.allocator_start &&
					    caller < hcr_attachment.allocator_end));
}

static void *call_original(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
			   const struct hcr_hook *hook)
{
	return ((any_function *)(uintptr_t)hook->original)(a, b, c, d);
}

APART static void forget(uintptr_t block)
{
	if (block && hcr_attached_enter()) {
		hcr_note_freed(HCR_AT(void, block));
		hcr_attached_leave();
	}
}

static void *hook_free(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
		       const struct hcr_hook *hook)
{
	forget(a);
	hcr_scrub(NULL);
	return call_original(a, b, c, d, hook);
}

static size_t requested_size(uintptr_t a, uintptr_t b, uintptr_t c, enum hcr_shape shape)
{
	switch (shape) {
	case HCR_GIVES_A_BYTES:
		return a;
	case HCR_GIVES_A_TIMES_B_BYTES:
		return a * b;
	case HCR_RESIZES_A_TO_B_TIMES_C:
		return b * c;
	case HCR_STORES_C_BYTES_AT_A:
		return c;
	default:
		return b;
	}
}

// A block that cannot be resized stays, but has lost its stack.
APART static void *allocate(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
			    const struct hcr_hook *hook, uintptr_t caller)
{
	size_t size = requested_size(a, b, c, hook->shape);

	if (hook->shape == HCR_RESIZES_A_TO_B || hook->shape == HCR_RESIZES_A_TO_B_TIMES_C)
		forget(a);
	if (is_nested(caller))
		return call_original(a, b, c, d, hook);
	own.is_allocating = true;
	void *result = call_original(a, b, c, d, hook), *block = result;
	own.is_allocating = false;
	if (hook->shape == HCR_STORES_C_BYTES_AT_A)
		block = (int)(uintptr_t)result ? NULL : *HCR_AT(void *, a);
	if (block && hcr_attached_enter()) {
		hcr_note_allocated(block, size, hook->function);
		hcr_attached_leave();
	}
	return result;
}

static void *hook_allocation(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
			     const struct hcr_hook *hook)
{
	return hcr_scrub(allocate(a, b, c, d, hook, (uintptr_t)__builtin_return_address(0)));
}

static void *hook_unloading(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
			    const struct hcr_hook *hook)
{
	void *result = call_original(a, b, c, d, hook);

	if (hcr_attached_enter()) {
		hcr_stacks_check_modules();
		hcr_attached_leave();
	}
	return result;
}

// The recorder passes the call on to the C library's function, and so comes here a second time.
static long follow(enum hcr_shape shape, const long *call)
{
	const struct hcr_hook *hook = hcr_attachment.hooks;

	if (!own.is_following && hcr_attached_enter()) {
		own.is_following = true;
		long result = hcr_follow_restriction(shape == HCR_IS_PRCTL, call);
		own.is_following = false;
		hcr_attached_leave();
		return result;
	}
	while (hook->shape != shape)
		hook++;
	long (*original)(long, ...) = (__typeof__(original))(uintptr_t)hook->original;
	return shape == HCR_IS_PRCTL
		       ? original(call[1], call[2], call[3], call[4], call[5])
		       : original(call[0], call[1], call[2], call[3], call[4], call[5], 0L);
}

static long hook_prctl(long option, long second, long third, long fourth, long fifth)
{
	return follow(HCR_IS_PRCTL, (long[]){SYS_prctl, option, second, third, fourth, fifth});
}

static long hook_syscall(long number, long first, long second, long third, long fourth, long fifth)
{
	return follow(HCR_IS_SYSCALL, (long[]){number, first, second, third, fourth, fifth});
}

static uintptr_t target_of(const struct hcr_hook *hook)
{
	switch (hook->shape) {
	case HCR_FREES_A:
		return (uintptr_t)hook_free;
	case HCR_UNLOADS:
		return (uintptr_t)hook_unloading;
	case HCR_IS_PRCTL:
		return (uintptr_t)hook_prctl;
	case HCR_IS_SYSCALL:
		return (uintptr_t)hook_syscall;
	default:
		return (uintptr_t)hook_allocation;
	}
}

__attribute__((visibility("default"))) uint64_t hcr_hooks_begin(void) __asm__(HCR_BEGIN_SYMBOL);
uint64_t hcr_hooks_begin(void)
{
	return hcr_attached_begin(target_of);
}
