// SPDX-License-Identifier: MIT
#include "recorder.h"

enum {
	USUAL_DEPTH = 384, // of the paths that most calls take
	RARE_DEPTH = 3072  // of the loader's look-ups, and of the compiler's unwinder
};

typedef uint64_t pair __attribute__((vector_size(16)));

__attribute__((noinline)) void *hcr_scrub(void *result)
{
	volatile pair dead[USUAL_DEPTH / sizeof(pair)];

#pragma GCC unroll 32
	for (size_t i = 0; i < sizeof(dead) / sizeof(*dead); i++)
		dead[i] = (pair){0};
	return result;
}

__attribute__((noinline)) void hcr_scrub_deep(void)
{
	volatile pair dead[RARE_DEPTH / sizeof(pair)];

	for (size_t i = 0; i < sizeof(dead) / sizeof(*dead); i++)
		dead[i] = (pair){0};
}
