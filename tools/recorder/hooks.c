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

enum {
	DEEPEST_NESTING = 4096 // bytes of stack
};

typedef void *any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

// The frame of the hook that the thread is in, inverted; 0 for none. The allocator's functions call
// each other, and only the outermost call is the program's. An exception leaves this set, so it
// counts only for calls a little further down the stack.
static __thread uintptr_t inverted_outer_frame __attribute__((tls_model("initial-exec")));

static bool is_nested(uintptr_t frame)
{
	return inverted_outer_frame && ~inverted_outer_frame - frame - 1 < DEEPEST_NESTING;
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
			    const struct hcr_hook *hook)
{
	uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
	size_t size = requested_size(a, b, c, hook->shape);

	if (hook->shape == HCR_RESIZES_A_TO_B || hook->shape == HCR_RESIZES_A_TO_B_TIMES_C)
		forget(a);
	if (is_nested(frame))
		return call_original(a, b, c, d, hook);
	inverted_outer_frame = ~frame;
	void *result = call_original(a, b, c, d, hook), *block = result;
	inverted_outer_frame = 0;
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
	return hcr_scrub(allocate(a, b, c, d, hook));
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
	uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
	const struct hcr_hook *hook = hcr_attachment.hooks;

	if (!is_nested(frame) && hcr_attached_enter()) {
		inverted_outer_frame = ~frame;
		long result = hcr_follow_restriction(shape == HCR_IS_PRCTL, call);
		inverted_outer_frame = 0;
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
