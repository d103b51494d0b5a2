// SPDX-License-Identifier: MIT
// Walks the stack with one cached word for each return address, which says how large that frame
// is. No word is read unless it is known to be readable, and a stack ends where that fails.
// Neither libgcc's unwinder nor libunwind would do: the first follows wrong unwind information into
// a crash, and the second opens descriptors in the program and takes over its exceptions.
#include "bounds.h"
#include "unusual.h"

#if HCR_HAS_OWN_UNWINDER

// A rule, from the bottom: kind, return address slot, frame pointer slot, frame size; all in words.
// Above it lie the bits of the address that its place in the cache does not give.
enum {
	WORD = sizeof(uintptr_t),
	SET_BITS = 13,
	WAYS = 2,
	RULE_BITS = 64 - (HCR_ADDRESS_BITS - SET_BITS),
	KIND_BITS = 2,
#ifdef __x86_64__
	RETURN_BITS = 1,
	FP_BITS = 8,
#else
	RETURN_BITS = 9,
	FP_BITS = 9,
#endif
	RETURN_AT = KIND_BITS,
	FP_AT = RETURN_AT + RETURN_BITS,
	SIZE_AT = FP_AT + FP_BITS,
	SIZE_BITS = RULE_BITS - SIZE_AT,

	LOWEST_CODE = 1 << SET_BITS, // a lower address would match an empty place in the cache
	LARGEST_COROUTINE = 1 << 20,
	// The fourth kind of rule: unusual.c takes the step.
	UNUSUAL = HCR_STEP_NONE + 1,
};

static uint64_t (*cache)[WAYS];

bool hcr_unwind_start(void)
{
	cache = hcr_memory_take(sizeof(*cache) << SET_BITS);
	return cache;
}

void hcr_unwind_forget(void)
{
	for (size_t set = 0; set < 1U << SET_BITS; set++)
		for (size_t way = 0; way < WAYS; way++)
			HCR_PUBLISH(cache[set][way], 0);
}

static bool fits(int64_t bytes, unsigned bits)
{
	return bytes % WORD == 0 && !((uint64_t)bytes / WORD >> bits);
}

static uint64_t pack(struct hcr_step step)
{
	if (step.kind == HCR_STEP_NONE)
		return HCR_STEP_NONE;
	if (step.kind > HCR_STEP_FROM_FP || !step.return_below ||
	    !fits(step.frame_size, SIZE_BITS) || !fits(step.fp_below, FP_BITS) ||
	    !fits(step.return_below, RETURN_BITS))
		return UNUSUAL;
	return step.kind | step.return_below / WORD << RETURN_AT | step.fp_below / WORD << FP_AT |
	       step.frame_size / WORD << SIZE_AT;
}

static uintptr_t field(uint64_t rule, unsigned at, unsigned bits)
{
	return rule >> at & ((1U << bits) - 1);
}

HCR_RARE static uint64_t learn_rule(uint64_t *set, uintptr_t pc)
{
	uint64_t rule = (uint64_t)pc >> SET_BITS << RULE_BITS | pack(hcr_unusual_find_step(pc));

	HCR_PUBLISH(set[1], HCR_LOAD(set[0]));
	HCR_PUBLISH(set[0], rule);
	return rule;
}

static uint64_t rule_at(uintptr_t pc)
{
	uint64_t *set = cache[pc % (1U << SET_BITS)];
	uint64_t rule = __atomic_load_n(&set[0], __ATOMIC_RELAXED);

	if (__builtin_expect(rule >> RULE_BITS == pc >> SET_BITS, true))
		return rule;
	rule = __atomic_load_n(&set[1], __ATOMIC_RELAXED);
	return rule >> RULE_BITS == pc >> SET_BITS ? rule : learn_rule(set, pc);
}

static struct hcr_walk begin_walk(const struct hcr_cursor *cursor)
{
	return (struct hcr_walk){cursor->pc, cursor->sp, cursor->fp, hcr_bounds_end(cursor->sp)};
}

// To the caller's frame, by a rule from the stack or frame pointer. False where that is no frame.
__attribute__((always_inline)) static inline bool step(struct hcr_walk *walk, uint32_t rule)
{
	uintptr_t sp = (field(rule, 0, KIND_BITS) == HCR_STEP_FROM_FP ? walk->fp : walk->sp) +
		       field(rule, SIZE_AT, SIZE_BITS) * WORD;
	uintptr_t fp_below = field(rule, FP_AT, FP_BITS) * WORD;
	uintptr_t return_below = field(rule, RETURN_AT, RETURN_BITS) * WORD;
	uintptr_t saved_bytes = fp_below > return_below ? fp_below : return_below;

	if (sp < walk->sp + saved_bytes)
		return false;
	if (__builtin_expect(sp > walk->end, false) &&
	    (sp - walk->sp > HCR_LARGEST_FRAME ||
	     !(walk->end = hcr_bounds_extend(walk->end, sp - saved_bytes, sp))))
		return false;
	walk->sp = sp;
	if (fp_below)
		walk->fp = *HCR_AT(uintptr_t, sp - fp_below);
	// The bits above the address hold a signature, where the processor signs them.
	walk->pc = *HCR_AT(uintptr_t, sp - return_below) & HCR_PC_MASK;
	return true;
}

static bool has_caller(uint32_t rule)
{
	return field(rule, 0, KIND_BITS) <= HCR_STEP_FROM_FP;
}

unsigned hcr_unwind(const struct hcr_cursor *cursor, uint64_t *frames, unsigned most)
{
	struct hcr_walk at = begin_walk(cursor);
	unsigned count = 0;

	while (count < most) {
		uint32_t rule = rule_at(at.pc);
		if (__builtin_expect(has_caller(rule), true)) {
			if (!step(&at, rule))
				break;
		} else if (field(rule, 0, KIND_BITS) == UNUSUAL) {
			struct hcr_walk copy = at; // lets `at` stay in registers
			uintptr_t interrupted = hcr_unusual_step(&copy);
			at = copy;
			if (interrupted >= LOWEST_CODE)
				frames[count++] = interrupted;
			if (count == most)
				break;
		} else {
			break;
		}
		if (at.pc < LOWEST_CODE)
			break;
		if (count || !hcr_is_own_code(at.pc))
			frames[count++] = at.pc;
	}
	return count;
}

static void add_check(struct hcr_pattern *pattern, size_t room, struct hcr_check check)
{
	if (pattern->count < room)
		pattern->checks[pattern->count] = check;
	pattern->count++;
	if (pattern->span < check.offset + WORD)
		pattern->span = check.offset + WORD;
}

// Unwinds as hcr_unwind() does. Counts the checks, and stores as many as there is room for.
static bool trace_pattern(const struct hcr_cursor *start, unsigned most,
			  struct hcr_pattern *pattern, size_t room)
{
	struct hcr_walk at = begin_walk(start);
	uintptr_t fp_slot = 0, callee_sp = at.sp;

	*pattern = (struct hcr_pattern){.pc = at.pc, .sp = at.sp, .fp_offset = HCR_ANY_FP};
	for (unsigned count = 0; count < most && at.pc >= LOWEST_CODE;) {
		uint32_t rule = rule_at(at.pc);
		bool uses_fp = field(rule, 0, KIND_BITS) == HCR_STEP_FROM_FP;
		if (!has_caller(rule)) {
			pattern->coroutine_span = callee_sp - start->sp;
			return field(rule, 0, KIND_BITS) == HCR_STEP_NONE;
		}
		callee_sp = at.sp;
		if (uses_fp && fp_slot)
			add_check(
				pattern, room,
				(struct hcr_check){fp_slot - start->sp, -1, at.fp | ~HCR_PC_MASK});
		else if (uses_fp)
			pattern->fp_offset = at.fp - start->sp;
		if (!step(&at, rule) || at.sp - start->sp > HCR_LARGEST_FRAME)
			return false;
		if (field(rule, FP_AT, FP_BITS))
			fp_slot = at.sp - field(rule, FP_AT, FP_BITS) * WORD;
		uintptr_t return_slot = at.sp - field(rule, RETURN_AT, RETURN_BITS) * WORD;
		add_check(pattern, room, (struct hcr_check){return_slot - start->sp, 0, at.pc});
		count += count || !hcr_is_own_code(at.pc);
	}
	return true;
}

// Trying a coroutine's pages at each allocation is slow. It is not needed where the walk led
// through adjacent pages to a real base, since every rule on the way has then proved right. Only
// the last word, which might have looked like a base by chance, is still in doubt.
static bool is_whole_coroutine(const struct hcr_pattern *pattern, uintptr_t sp)
{
	return pattern->coroutine_span && pattern->span <= LARGEST_COROUTINE &&
	       !hcr_bounds_own_room(sp) &&
	       hcr_cfi_is_stack_base(pattern->checks[pattern->count - 1].value) &&
	       hcr_bounds_extend(hcr_bounds_end(sp), sp, sp + pattern->span);
}

struct hcr_pattern *hcr_unwind_pattern(const struct hcr_cursor *cursor, unsigned most,
				       enum hcr_share share)
{
	struct hcr_pattern measured;

	if (!trace_pattern(cursor, most, &measured, 0))
		return NULL;
	uint32_t filled = (measured.count + HCR_CHECKS_AT_ONCE - 1) & -HCR_CHECKS_AT_ONCE;
	struct hcr_pattern *pattern =
		hcr_memory_take_share(sizeof(*pattern) + filled * sizeof(*pattern->checks), share);
	// Past the base of a coroutine, another thread may change the words between the two walks.
	if (!pattern || !trace_pattern(cursor, most, pattern, measured.count) ||
	    pattern->count != measured.count)
		return NULL;
	for (; pattern->count < filled; pattern->count++)
		pattern->checks[pattern->count] = pattern->checks[pattern->count - 1];
	if (!is_whole_coroutine(pattern, cursor->sp))
		pattern->coroutine_span = 0;
	return pattern;
}

#endif
