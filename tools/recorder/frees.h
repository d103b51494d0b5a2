// SPDX-License-Identifier: MIT
// The history of frees. Each address has one place in it, so a block that is freed and allocated
// over and over pushes no other out. Threads write it without a lock; the reader checks the keys.
#pragma once

#include "recorder.h"

#pragma GCC visibility push(hidden)

extern struct hcr_freed *hcr_frees; // NULL where no history is kept
extern bool hcr_frees_have_stacks;

// Only for a recorder that sees every call: any other would blame a free that is long outdated.
void hcr_frees_start(void);
// Apart, since it needs much more of the stack.
void hcr_frees_add_stack(struct hcr_freed *freed);

// NULL unless the history has the address.
static inline struct hcr_freed *hcr_frees_find(uintptr_t address)
{
	struct hcr_freed *freed = hcr_frees ? &hcr_frees[hcr_freed_index(address)] : NULL;

	return freed && freed->inverted_address == ~(uint64_t)address ? freed : NULL;
}

// `entry` is 0 where the block's is still in its table. A second free leaves the first on record.
static inline void hcr_frees_add(const void *block, uint64_t entry, uintptr_t caller)
{
	uint64_t inverted = ~(uint64_t)(uintptr_t)block;

	if (!hcr_frees)
		return;
	struct hcr_freed *freed = &hcr_frees[hcr_freed_index((uintptr_t)block)];
	if (!entry && freed->inverted_address == inverted && !freed->is_reused)
		return;
	*freed = (struct hcr_freed){inverted, entry, hcr_key(inverted) << 48 | caller, 0, false};
	if (hcr_frees_have_stacks)
		hcr_frees_add_stack(freed);
}

// For an entry that has only now left its table.
static inline void hcr_frees_complete(uintptr_t address, uint64_t entry)
{
	struct hcr_freed *freed = hcr_frees_find(address);

	if (freed && !freed->entry)
		freed->entry = entry;
}

static inline void hcr_frees_note_reuse(const void *block)
{
	struct hcr_freed *freed = hcr_frees_find((uintptr_t)block);

	if (freed)
		freed->is_reused = true;
}

#pragma GCC visibility pop
