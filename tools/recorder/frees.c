// SPDX-License-Identifier: MIT
#include "frees.h"

struct hcr_freed *hcr_frees;
bool hcr_frees_have_stacks;

void hcr_frees_start(void)
{
	hcr_frees = hcr_memory_take(sizeof(*hcr_frees) << HCR_FREED_BITS);
	hcr_header.frees = (uintptr_t)hcr_frees;
}

HCR_RARE void hcr_frees_add_stack(struct hcr_freed *freed)
{
	struct hcr_cursor cursor;

	hcr_cursor_set(&cursor);
	const struct hcr_stack *stack = hcr_stacks_find(&cursor);
	freed->stack = stack ? stack->id : 0;
	hcr_scrub_deeper();
}
