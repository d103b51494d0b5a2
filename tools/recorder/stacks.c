// SPDX-License-Identifier: MIT
// Keeps each distinct stack once. Finding a known one takes no lock, and seldom a full unwinding:
// programs loop, so the stack pointer and the last stack usually tell which comes next.
//
// Stacks are never dropped, and some programs never repeat one. So as their memory fills up, new
// stacks are cut to their innermost frames, of which there are far fewer kinds.
#include "bounds.h"

#include <string.h>

enum {
	// Threads in different lanes have their own copies, and so do not fight over the counters.
	LANES = 8,
	FIRST_SLOTS = 1024,
	GUESS_BITS = 13,
	UNWINDINGS_BEFORE_PATTERN = 32, // most stacks are too rare to be worth the memory
	SHORT_DEPTH = 8,
	SHORTEST_DEPTH = 3,
	// In `writers_own`.
	HASH = 0,
	UNLOADS_SEEN = 1,
	// First how often it was unwound; then the pattern, or NO_PATTERN where there can be none.
	PATTERN = 2,
	NO_PATTERN = UNWINDINGS_BEFORE_PATTERN,
};

// An outgrown one is never reused, since a thread may still be reading it.
struct stack_index {
	size_t mask;
	struct hcr_stack *slots[];
};

// What is looked for: the innermost frames of the thread's last walk.
struct wanted {
	uint64_t hash;
	unsigned depth;
	enum hcr_share share; // of the memory, for adding it
};

static struct stack_index *known;
static struct hcr_pattern **guesses;
static unsigned most_frames, threads_seen;
static uint64_t unloads;

static struct stack_index *create_index(size_t slots, enum hcr_share share)
{
	struct stack_index *index =
		hcr_memory_take_share(sizeof(*index) + slots * sizeof(*index->slots), share);

	if (index)
		index->mask = slots - 1;
	return index;
}

bool hcr_stacks_start(unsigned depth)
{
	most_frames = depth;
	known = create_index(FIRST_SLOTS, HCR_SHARE_ALL);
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

static bool grow_index(struct hcr_stack *newest, enum hcr_share for_share)
{
	struct stack_index *index = create_index(
		2 * (known->mask + 1),
		for_share > HCR_SHARE_OF_SCRIPTS ? HCR_SHARE_ALL_SCRIPTS : HCR_SHARE_ALL);

	if (!index)
		return false;
	for (struct hcr_stack *stack = newest; stack;
	     stack = HCR_AT(struct hcr_stack, stack->previous))
		enter(index, stack);
	HCR_PUBLISH(known, index);
	return true;
}

static size_t stack_size(unsigned depth)
{
	return sizeof(struct hcr_stack) + depth * sizeof(uint64_t);
}

static struct hcr_stack *add(const uint64_t *frames, struct wanted wanted)
{
	struct hcr_stack *newest = HCR_AT(struct hcr_stack, hcr_header.newest_stack);
	uint32_t id = newest ? newest->id + 1 : 1;

	// An index that cannot grow serves on, more slowly, until it is nearly full.
	if (id >> HCR_STACK_BITS ||
	    (id > known->mask / 2 && !grow_index(newest, wanted.share) && id > known->mask / 8 * 7))
		return NULL;
	struct hcr_stack *stack = hcr_memory_take_share(stack_size(wanted.depth), wanted.share);
	if (!stack)
		return NULL;
	stack->previous = (uintptr_t)newest;
	stack->id = id;
	stack->depth = wanted.depth;
	stack->first_time = UINT64_MAX;
	stack->writers_own[HASH] = wanted.hash;
	// The pattern of a shortened stack would also match whole ones.
	stack->writers_own[PATTERN] =
		wanted.share == HCR_SHARE_WHOLE_STACKS || wanted.share == HCR_SHARE_HOT_STACKS
			? 0
			: NO_PATTERN;
	memcpy(stack->frames, frames, wanted.depth * sizeof(*frames));
	HCR_PUBLISH(hcr_header.newest_stack, (uintptr_t)stack);
	enter(known, stack);
	return stack;
}

static bool has_room(struct wanted wanted)
{
	return hcr_memory_has_share(stack_size(wanted.depth), wanted.share);
}

// Another thread may just have added the same.
static struct hcr_stack *add_once(const uint64_t *frames, struct wanted wanted)
{
	hcr_lock(HCR_LOCK_STACKS);
	struct hcr_stack *stack = find(frames, wanted.depth, wanted.hash, true);
	if (!stack)
		stack = add(frames, wanted);
	hcr_unlock(HCR_LOCK_STACKS);
	return stack;
}

static void tag_with_modules(uint64_t *frames, unsigned depth)
{
	for (unsigned i = 0; i < depth; i++)
		frames[i] |= (uint64_t)hcr_modules_id(frames[i] - 1) << HCR_ADDRESS_BITS;
}

HCR_RARE static struct hcr_stack *find_or_add(uint64_t *frames, struct wanted wanted)
{
	uint64_t unloads_before = HCR_LOAD(unloads);

	if (wanted.share == HCR_SHARE_WHOLE_STACKS && !has_room(wanted) &&
	    hcr_heat_add(wanted.hash, 0))
		wanted.share = HCR_SHARE_HOT_STACKS;
	if (!unloads_before && !has_room(wanted))
		return NULL;
	tag_with_modules(frames, wanted.depth);
	struct hcr_stack *stack = add_once(frames, wanted);
	if (stack)
		HCR_PUBLISH(stack->writers_own[UNLOADS_SEEN], unloads_before);
	return stack;
}

static inline uint64_t hash_frames(uint64_t hash, unsigned depth)
{
	for (unsigned i = 0; i < depth; i++)
		hash = (hash << 11 | hash >> 53) + hcr_thread.frames[i];
	hash *= HCR_GOLDEN;
	return hash ^ hash >> 32;
}

struct hcr_stack *hcr_stacks_find_tagged(unsigned depth, enum hcr_share share, uint64_t size)
{
	struct wanted wanted = {hash_frames(0, depth), depth, share};
	struct hcr_stack *stack = find(hcr_thread.frames, depth, wanted.hash, true);

	if (stack)
		return stack;
	if (size && !has_room(wanted) && hcr_heat_add(wanted.hash, size))
		wanted.share = HCR_SHARE_ALL_SCRIPTS;
	return has_room(wanted) ? add_once(hcr_thread.frames, wanted) : NULL;
}

// For frames that carry no modules yet.
static inline struct hcr_stack *find_innermost(unsigned depth, enum hcr_share share)
{
	uint64_t *frames = hcr_thread.frames,
		 hash = hash_frames(hcr_thread.lane + share * LANES, depth);
	struct hcr_stack *stack = find(frames, depth, hash, false);

	return stack ? stack : find_or_add(frames, (struct wanted){hash, depth, share});
}

static struct hcr_stack *find_cut_to(unsigned depth, enum hcr_share share)
{
	for (unsigned i = 0; i < depth; i++)
		hcr_thread.frames[i] &= HCR_PC_MASK;
	return find_innermost(depth, share);
}

HCR_RARE static struct hcr_stack *find_shortened(unsigned depth)
{
	struct hcr_stack *stack =
		find_cut_to(depth < SHORT_DEPTH ? depth : SHORT_DEPTH, HCR_SHARE_SHORT_STACKS);

	if (!stack)
		stack = find_cut_to(depth < SHORTEST_DEPTH ? depth : SHORTEST_DEPTH, HCR_SHARE_ALL);
	if (stack && stack->depth < depth)
		HCR_ADD(hcr_header.shortened, 1);
	else if (!stack && hcr_memory_has_share(stack_size(depth), HCR_SHARE_WHOLE_STACKS))
		HCR_ADD(hcr_header.missed, 1); // it is the system that has no more
	else if (!stack)
		HCR_ADD(hcr_header.dropped, 1);
	return stack;
}

static struct hcr_stack *find_by_unwinding(const struct hcr_cursor *cursor)
{
	struct hcr_thread *thread = &hcr_thread;

	if (!thread->lane) {
		thread->lane = 1 + HCR_ADD(threads_seen, 1) % LANES;
		hcr_bounds_find_own_stack();
	}
	unsigned depth = hcr_unwind(cursor, thread->frames, most_frames);
	if (!depth) {
		HCR_ADD(hcr_header.missed, 1);
		return NULL;
	}
	struct hcr_stack *stack = find_innermost(depth, HCR_SHARE_WHOLE_STACKS);
	return stack ? stack : find_shortened(depth);
}

HCR_RARE static void make_pattern(struct hcr_stack *stack, const struct hcr_cursor *cursor)
{
	// A stack that recurs under an interpreter is hot, wherever its own memory came from.
	bool is_hot = stack->writers_flags != HCR_STACK_IS_NATIVE &&
		      !hcr_memory_has_share(stack_size(stack->depth) * 2, HCR_SHARE_WHOLE_STACKS);
	struct hcr_pattern *pattern = hcr_unwind_pattern(
		cursor, most_frames, is_hot ? HCR_SHARE_HOT_STACKS : HCR_SHARE_WHOLE_STACKS);

	if (pattern)
		pattern->stack = stack;
	HCR_PUBLISH(stack->writers_own[PATTERN], pattern ? (uintptr_t)pattern : NO_PATTERN);
}

// True once, for one thread.
static bool is_due_for_pattern(struct hcr_stack *stack)
{
	uint64_t seen = HCR_LOAD(stack->writers_own[PATTERN]);

	return seen < NO_PATTERN &&
	       __atomic_compare_exchange_n(&stack->writers_own[PATTERN], &seen, seen + 1, false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
	       seen + 1 == NO_PATTERN;
}

__attribute__((noinline)) static struct hcr_stack *correct_guess(struct hcr_pattern **guess,
								 const struct hcr_cursor *cursor)
{
	struct hcr_stack *stack = find_by_unwinding(cursor);

	if (stack && is_due_for_pattern(stack))
		make_pattern(stack, cursor);
	if (stack && HCR_LOAD(stack->writers_own[PATTERN]) > NO_PATTERN)
		HCR_PUBLISH(*guess,
			    HCR_AT(struct hcr_pattern, HCR_LOAD(stack->writers_own[PATTERN])));
	hcr_scrub_deeper();
	return stack;
}

// It stops at the first difference, so it tries no page that unwinding would not.
__attribute__((always_inline)) static inline bool
matches(const struct hcr_pattern *pattern, const struct hcr_cursor *cursor, bool is_all_readable)
{
	uintptr_t sp = cursor->sp, start = sp;
	uintptr_t end = ((pattern->coroutine_span ? sp + pattern->coroutine_span - 1 : sp) |
			 (HCR_LEAST_PAGE - 1)) +
			1;

	if (pattern->pc != cursor->pc || !is_current(pattern->stack) ||
	    (pattern->fp_offset != HCR_ANY_FP && pattern->fp_offset != cursor->fp - sp))
		return false;
	if (is_all_readable && sp == pattern->sp)
		return hcr_pattern_has_words(pattern, sp);
	for (const struct hcr_check *check = pattern->checks, *last = check + pattern->count;
	     check < last; check++) {
		uintptr_t address = sp + check->offset, after = address + sizeof(uintptr_t);
		if (!is_all_readable && (address < start || after > end)) {
			end = hcr_bounds_extend(address, address, after);
			start = address & -(uintptr_t)HCR_LEAST_PAGE;
			if (!end)
				return false;
		}
		uint64_t difference = *HCR_AT(uintptr_t, address) - check->value;
		if (__builtin_expect(difference != 0, false) &&
		    (difference - ((sp - pattern->sp) & (intptr_t)check->is_relative)) &
			    HCR_PC_MASK)
			return false;
	}
	return true;
}

__attribute__((noinline)) static bool matches_on_other_stack(const struct hcr_pattern *pattern,
							     const struct hcr_cursor *cursor)
{
	return matches(pattern, cursor, false);
}

struct hcr_stack *hcr_stacks_find(const struct hcr_cursor *cursor)
{
	uint64_t context = cursor->sp + (hcr_thread.inverted_last_stack << 24);
	struct hcr_pattern **guess = &guesses[context * HCR_GOLDEN >> (64 - GUESS_BITS)];
	const struct hcr_pattern *pattern = HCR_LOAD(*guess);
	bool is_right =
		pattern && (__builtin_expect(pattern->span <= hcr_bounds_own_room(cursor->sp), true)
				    ? matches(pattern, cursor, true)
				    : matches_on_other_stack(pattern, cursor));
	struct hcr_stack *stack = is_right ? pattern->stack : correct_guess(guess, cursor);

	if (stack)
		hcr_thread.inverted_last_stack = ~(uint64_t)stack->id;
	return stack;
}
