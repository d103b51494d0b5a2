// SPDX-License-Identifier: MIT
// Keeps each distinct stack once. Finding a known one takes no lock, and seldom a full unwinding:
// programs loop, so the stack pointer and the last stack usually tell which comes next.
#include "recorder.h"

#include <string.h>

enum {
	// Threads in different lanes have their own copies, and so do not fight over the counters.
	LANES = 8,
	FIRST_SLOTS = 1024,
	GUESS_BITS = 13,
	BLOCKS_BEFORE_PATTERN = 32, // most stacks are too rare to be worth the memory
	// In `writers_own`.
	HASH = 0,
	UNLOADS_SEEN = 1,
	PATTERN = 2, // 0 until it is tried, and NO_PATTERN where that failed
	NO_PATTERN = 1,
};

// An outgrown one is never reused, since a thread may still be reading it.
struct stack_index {
	size_t mask;
	struct hcr_stack *slots[];
};

static struct stack_index *known;
static struct hcr_pattern **guesses;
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
	guesses = hcr_memory_take(sizeof(*guesses) << GUESS_BITS);
	return known && guesses;
}

static bool is_current(const struct hcr_stack *stack)
{
	return HCR_LOAD(stack->writers_own[UNLOADS_SEEN]) == HCR_LOAD(unloads);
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
		if (have_modules ? !differences : !(differences & HCR_PC_MASK) && is_current(stack))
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
		frames[i] |= (uint64_t)hcr_modules_id(frames[i] - 1) << HCR_ADDRESS_BITS;
	hcr_lock(HCR_LOCK_STACKS);
	struct hcr_stack *stack = find(frames, depth, hash, true);
	if (!stack)
		stack = add(frames, depth, hash);
	if (stack)
		HCR_PUBLISH(stack->writers_own[UNLOADS_SEEN], unloads_before);
	hcr_unlock(HCR_LOCK_STACKS);
	return stack;
}

static struct hcr_stack *find_by_unwinding(const struct hcr_cursor *cursor)
{
	struct hcr_thread *thread = &hcr_thread;
	unsigned depth = hcr_unwind(cursor, thread->frames, most_frames);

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

HCR_RARE static void make_pattern(struct hcr_stack *stack, const struct hcr_cursor *cursor)
{
	struct hcr_pattern *pattern = hcr_unwind_pattern(cursor, most_frames);

	if (pattern)
		pattern->stack = stack;
	HCR_PUBLISH(stack->writers_own[PATTERN], pattern ? (uintptr_t)pattern : NO_PATTERN);
}

__attribute__((noinline)) static struct hcr_stack *correct_guess(struct hcr_pattern **guess,
								 const struct hcr_cursor *cursor)
{
	struct hcr_stack *stack = find_by_unwinding(cursor);

	if (stack && !HCR_LOAD(stack->writers_own[PATTERN]) &&
	    HCR_LOAD(stack->count) >= (uint64_t)BLOCKS_BEFORE_PATTERN * HCR_ONE_BLOCK) {
		make_pattern(stack, cursor);
		hcr_scrub_deep();
	}
	if (stack && HCR_LOAD(stack->writers_own[PATTERN]) > NO_PATTERN)
		HCR_PUBLISH(*guess,
			    HCR_AT(struct hcr_pattern, HCR_LOAD(stack->writers_own[PATTERN])));
	hcr_scrub(NULL);
	return stack;
}

// It stops at the first difference, so it reads no word that unwinding would not.
static bool matches(const struct hcr_pattern *pattern, const struct hcr_cursor *cursor)
{
	uintptr_t sp = cursor->sp;

	if (pattern->pc != cursor->pc || !is_current(pattern->stack) ||
	    (pattern->fp_offset != HCR_ANY_FP && pattern->fp_offset != cursor->fp - sp))
		return false;
	for (size_t i = 0; i < pattern->count; i++) {
		const struct hcr_check *check = &pattern->checks[i];
		uint64_t expected = check->value + (sp & (intptr_t)check->is_relative);
		if ((*HCR_AT(uintptr_t, sp + check->offset) - expected) & HCR_PC_MASK)
			return false;
	}
	return true;
}

struct hcr_stack *hcr_stacks_find(const struct hcr_cursor *cursor)
{
	uint64_t context = cursor->sp + (hcr_thread.inverted_last_stack << 24);
	struct hcr_pattern **guess = &guesses[context * HCR_GOLDEN >> (64 - GUESS_BITS)];
	const struct hcr_pattern *pattern = HCR_LOAD(*guess);
	struct hcr_stack *stack =
		pattern && matches(pattern, cursor) ? pattern->stack : correct_guess(guess, cursor);

	if (stack)
		hcr_thread.inverted_last_stack = ~(uint64_t)stack->id;
	return stack;
}
