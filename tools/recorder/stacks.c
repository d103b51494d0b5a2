// SPDX-License-Identifier: MIT
// Keeps each distinct stack once. Finding a known one takes no lock.
#include "recorder.h"

#include <string.h>

enum {
	// Threads in different lanes have their own copies, and so do not fight over the counters.
	LANES = 8,
	FIRST_SLOTS = 1024,
	// In `writers_own`.
	HASH = 0,
	UNLOADS_SEEN = 1,
};
#define PC_MASK ((1ULL << HCR_ADDRESS_BITS) - 1)

// An outgrown one is never reused, since a thread may still be reading it.
struct stack_index {
	size_t mask;
	struct hcr_stack *slots[];
};

static struct stack_index *known;
static unsigned most_frames, threads_seen;
static uint64_t unloads;

static struct stack_index *create_index(size_t slots)
{
	struct stack_index *index = hcr_memory_take(sizeof(*index) + slots * sizeof(*index->slots));

	if (index)
		index->mask = slots - 1;
	return index;
}

bool hcr_stacks_start(unsigned depth)
{
	most_frames = depth;
	known = create_index(FIRST_SLOTS);
	return known;
}

void hcr_stacks_check_modules(void)
{
	if (!hcr_modules_sweep())
		return;
	hcr_unwind_forget();
	HCR_ADD(unloads, 1);
}

// Takes a stack that was last seen before an unload only where `frames` carry their modules.
static inline struct hcr_stack *find(const uint64_t *frames, unsigned depth, uint64_t hash,
				     bool have_modules)
{
	const struct stack_index *index = HCR_LOAD(known);
	struct hcr_stack *stack;

	for (size_t slot = hash; (stack = HCR_LOAD(index->slots[slot & index->mask])); slot++) {
		if (stack->writers_own[HASH] != hash || stack->depth != depth)
			continue;
		uint64_t differences = 0;
		for (unsigned i = 0; i < depth; i++)
			differences |= stack->frames[i] ^ frames[i];
		if (have_modules ? !differences
				 : !(differences & PC_MASK) &&
					   HCR_LOAD(stack->writers_own[UNLOADS_SEEN]) == HCR_LOAD(unloads))
			return stack;
	}
	return NULL;
}

static void enter(struct stack_index *index, struct hcr_stack *stack)
{
	size_t slot = stack->writers_own[HASH];

	while (index->slots[slot & index->mask])
		slot++;
	HCR_PUBLISH(index->slots[slot & index->mask], stack);
}

static bool grow_index(struct hcr_stack *newest)
{
	struct stack_index *index = create_index(2 * (known->mask + 1));

	if (!index)
		return false;
	for (struct hcr_stack *stack = newest; stack;
	     stack = HCR_AT(struct hcr_stack, stack->previous))
		enter(index, stack);
	HCR_PUBLISH(known, index);
	return true;
}

static struct hcr_stack *add(const uint64_t *frames, unsigned depth, uint64_t hash)
{
	struct hcr_stack *newest = HCR_AT(struct hcr_stack, hcr_header.newest_stack);
	uint32_t id = newest ? newest->id + 1 : 1;

	if (id >> HCR_STACK_BITS || (id > known->mask / 2 && !grow_index(newest)))
		return NULL;
	struct hcr_stack *stack = hcr_memory_take(sizeof(*stack) + depth * sizeof(*frames));
	if (!stack)
		return NULL;
	stack->previous = (uintptr_t)newest;
	stack->id = id;
	stack->depth = depth;
	stack->first_time = UINT64_MAX;
	stack->writers_own[HASH] = hash;
	memcpy(stack->frames, frames, depth * sizeof(*frames));
	HCR_PUBLISH(hcr_header.newest_stack, (uintptr_t)stack);
	enter(known, stack);
	return stack;
}

HCR_RARE static struct hcr_stack *find_or_add(uint64_t *frames, unsigned depth, uint64_t hash)
{
	uint64_t unloads_before = HCR_LOAD(unloads);

	for (unsigned i = 0; i < depth; i++)
		frames[i] = (frames[i] & PC_MASK) |
			    (uint64_t)hcr_modules_id(frames[i] - 1) << HCR_ADDRESS_BITS;
	hcr_lock(HCR_LOCK_STACKS);
	struct hcr_stack *stack = find(frames, depth, hash, true);
	if (!stack)
		stack = add(frames, depth, hash);
	if (stack)
		HCR_PUBLISH(stack->writers_own[UNLOADS_SEEN], unloads_before);
	hcr_unlock(HCR_LOCK_STACKS);
	return stack;
}

struct hcr_stack *hcr_stacks_current(void)
{
	struct hcr_thread *thread = &hcr_thread;
	unsigned depth = hcr_unwind(thread->frames, most_frames);

	if (!depth)
		return NULL;
	if (!thread->lane)
		thread->lane = 1 + HCR_ADD(threads_seen, 1) % LANES;
	uint64_t hash = thread->lane;
	for (unsigned i = 0; i < depth; i++)
		hash = (hash << 11 | hash >> 53) + thread->frames[i];
	hash *= HCR_GOLDEN;
	hash ^= hash >> 32;

	struct hcr_stack *stack = find(thread->frames, depth, hash, false);
	if (!stack) {
		stack = find_or_add(thread->frames, depth, hash);
		hcr_scrub_deep();
	}
	return stack;
}
