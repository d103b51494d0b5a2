// SPDX-License-Identifier: MIT
// Says which stack memory may be read. Unwind information can be wrong, as it often is at the base
// of a coroutine, and then points anywhere.
//
// A thread's own stack is there from the stack pointer to its top for as long as the thread runs.
// Of any other stack only the stack pointer's page is certain. Its other pages are tried through
// the kernel, in every walk anew, since coroutines' stacks and their neighbours come and go. The
// one exception is a recurring stack that once led to a real base; see unwind.c.
#include "bounds.h"

#include "attached.h"
#include "system.h"

#include <pthread.h>

enum {
	// Linux and qemu keep 8 MiB or more for the first stack; arguments take a quarter at most.
	FIRST_STACK_BYTES = 6 << 20,
	// The part of glibc's thread descriptor that has the stack's place. The whole is longer.
	SEARCHED_FROM = 1024,
#ifdef __x86_64__
	SEARCHED_TO = 2048,
#else
	SEARCHED_TO = 1536,
#endif
	LEAST_STACK_BYTES = 16 << 10,
	MOST_BYTES_ABOVE_DESCRIPTOR = 16 << 10,
};

extern void *__libc_stack_end;

static pthread_t first_thread;

void hcr_bounds_start(void)
{
	first_thread = hcr_attachment.is_loaded_late ? (pthread_t)hcr_attachment.first_thread
						     : pthread_self();
}

static void set_own_stack(uintptr_t bottom, uintptr_t top)
{
	hcr_thread.negated_stack_top = -top;
	hcr_thread.negated_stack_size = bottom - top;
}

// True for a start, a size and a guard's size that enclose the descriptor and the thread-local
// variables. A small number that is followed by a pointer could add up to the same end.
static bool is_stack_place(const uintptr_t *words, uintptr_t descriptor)
{
	uintptr_t start = words[0], size = words[1], guard_size = words[2];

	return size >= LEAST_STACK_BYTES && size < start && guard_size < size &&
	       guard_size % HCR_LEAST_PAGE == 0 && descriptor - start < size &&
	       (uintptr_t)&hcr_thread - start < size &&
	       start + size - descriptor < MOST_BYTES_ABOVE_DESCRIPTOR;
}

// pthread_getattr_np() allocates and makes system calls. But glibc puts a thread's descriptor at
// the top of its stack, and notes the stack's place in it. Should that not be found, no stack is
// the thread's own, which is slower and as safe.
void hcr_bounds_find_own_stack(void)
{
	uintptr_t descriptor = (uintptr_t)pthread_self();
	const uintptr_t *words = HCR_AT(const uintptr_t, descriptor);

	hcr_scrub_deeper();
	if (descriptor == (uintptr_t)first_thread) {
		set_own_stack((uintptr_t)__libc_stack_end - FIRST_STACK_BYTES,
			      (uintptr_t)__libc_stack_end);
		return;
	}
	for (size_t i = SEARCHED_FROM / sizeof(*words); i + 2 < SEARCHED_TO / sizeof(*words); i++) {
		if (is_stack_place(&words[i], descriptor)) {
			set_own_stack(words[i], descriptor);
			return;
		}
	}
}

__attribute__((noinline)) uintptr_t hcr_bounds_extend(uintptr_t end, uintptr_t from, uintptr_t to)
{
	for (end = from > end ? from : end; end < to; end = hcr_bounds_end(end))
		if (!hcr_system_can_read(end))
			return 0;
	return end;
}
