// SPDX-License-Identifier: MIT
// The depths also decide how much stack the recorder needs, so none is larger than it has to be.
// What little lies deeper is the recorder's own: by then it has used every register itself.
#include "recorder.h"

enum {
	USUAL_DEPTH = 384,    // of the paths that most calls take
	RARE_DEPTH = 768,     // of unwinding, of the loader's look-ups and of system calls
	START_UP_DEPTH = 3072 // of the start
};

#ifdef __x86_64__
// An array would leave a word above it as it was, and would need a stack that is aligned.
#define ZERO_STACK(depth)                                                          \
	__asm__ volatile("pxor %%xmm0, %%xmm0\n.set .Lzeroed, 0\n.rept %c0 / 16\n" \
			 ".set .Lzeroed, .Lzeroed + 16\n"                          \
			 "movups %%xmm0, -.Lzeroed(%%rsp)\n.endr"                  \
			 :                                                         \
			 : "i"(depth)                                              \
			 : "xmm0", "memory")
#else
typedef uint64_t pair __attribute__((vector_size(16)));

#define ZERO_STACK(depth)                                           \
	do {                                                        \
		volatile pair dead[(depth) / sizeof(pair)];         \
		for (size_t i = 0; i < (depth) / sizeof(pair); i++) \
			dead[i] = (pair){0};                        \
		(void)dead;                                         \
	} while (0)
#endif

__attribute__((noinline)) static void *scrub_rare(void *result)
{
	hcr_thread.went_deep = false;
	ZERO_STACK(RARE_DEPTH);
	// Otherwise clang keeps it in a register of the caller's, whose value it leaves on the
	// stack.
	__asm__("" : "+r"(result));
	return result;
}

__attribute__((noinline)) void *hcr_scrub(void *result)
{
	if (__builtin_expect(hcr_thread.went_deep, false))
		return scrub_rare(result);
	ZERO_STACK(USUAL_DEPTH);
	return result;
}

__attribute__((noinline)) void hcr_scrub_start_up(void)
{
	ZERO_STACK(START_UP_DEPTH);
}
