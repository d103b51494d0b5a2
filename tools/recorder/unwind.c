// SPDX-License-Identifier: MIT
// Walks the stack with one cached word for each return address, which says how large that frame
// is. A stack with an unusual frame goes to the compiler's unwinder, of which the library has a
// private copy. libunwind is not used: it opens descriptors in the program, and its symbols take
// over the program's exceptions.
#include "cfi.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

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
	PAGE = 4096,
	LARGEST_FRAME = 64 << 20,
	NEARBY = 64 << 10,
};

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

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

static bool is_own(uintptr_t pc)
{
	return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_end;
}

struct trace {
	uint64_t *frames;
	unsigned count, most;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct trace *trace = argument;
	int was_interrupted = 0;
	uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);

	// Readers step back from a return address into the call.
	if (pc && (trace->count || !is_own(pc)))
		trace->frames[trace->count++] = (pc + (was_interrupted != 0)) & HCR_PC_MASK;
	return trace->count < trace->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

HCR_RARE static unsigned unwind_slowly(uint64_t *frames, unsigned most)
{
	struct trace trace = {frames, 0, most};

	_Unwind_Backtrace(add_frame, &trace);
	hcr_scrub_deep();
	return trace.count;
}

static bool fits(int64_t bytes, unsigned bits)
{
	return bytes % WORD == 0 && !((uint64_t)bytes / WORD >> bits);
}

static uint64_t pack(struct hcr_step step)
{
	if (!fits(step.frame_size, SIZE_BITS) || !fits(step.fp_below, FP_BITS) ||
	    !fits(step.return_below, RETURN_BITS))
		return HCR_STEP_UNUSUAL;
	return step.kind | step.return_below / WORD << RETURN_AT | step.fp_below / WORD << FP_AT |
	       step.frame_size / WORD << SIZE_AT;
}

static uintptr_t field(uint64_t rule, unsigned at, unsigned bits)
{
	return rule >> at & ((1U << bits) - 1);
}

HCR_RARE static uint64_t learn_rule(uint64_t *set, uintptr_t pc)
{
	uint64_t rule = (uint64_t)pc >> SET_BITS << RULE_BITS | pack(hcr_cfi_step(pc - 1));

	HCR_PUBLISH(set[1], HCR_LOAD(set[0]));
	HCR_PUBLISH(set[0], rule);
	hcr_scrub_deep();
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

// The kernel reads the mask before it refuses the operation, and nothing changes.
static bool is_readable(uintptr_t page)
{
	int saved = errno;
	bool refused =
		syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EFAULT;

	errno = saved;
	return !refused;
}

// Unwind information that is wrong, as in some assembly and at the base of some coroutines, must
// not crash the program. So pages are tried once, from the stack pointer up, before they are read.
HCR_RARE static bool reach(uintptr_t wanted_end)
{
	uintptr_t *inverted_end = &hcr_thread.inverted_readable[1];

	if (wanted_end - ~*inverted_end > LARGEST_FRAME)
		return false;
	while (~*inverted_end < wanted_end && is_readable(~*inverted_end))
		*inverted_end -= PAGE;
	return ~*inverted_end >= wanted_end;
}

static void know_stack_at(uintptr_t sp)
{
	uintptr_t *known = hcr_thread.inverted_readable, page = sp / PAGE * PAGE;

	if (sp >= ~known[0] && sp < ~known[1])
		return;
	// A little deeper in the same stack, what was known above still holds.
	uintptr_t end = page + PAGE;
	while (known[0] && end < ~known[0] && ~known[0] - end < NEARBY && is_readable(end))
		end += PAGE;
	if (end != ~known[0])
		known[1] = ~end;
	known[0] = ~page;
}

// To the caller's frame, by a rule from the stack or frame pointer. False where that is no frame.
__attribute__((always_inline)) static inline bool step(struct hcr_cursor *cursor, uint32_t rule)
{
	uintptr_t sp = (field(rule, 0, KIND_BITS) == HCR_STEP_FROM_FP ? cursor->fp : cursor->sp) +
		       field(rule, SIZE_AT, SIZE_BITS) * WORD;
	uintptr_t fp_below = field(rule, FP_AT, FP_BITS) * WORD;
	uintptr_t return_below = field(rule, RETURN_AT, RETURN_BITS) * WORD;

	if (sp < cursor->sp + fp_below || sp < cursor->sp + return_below ||
	    (sp > ~hcr_thread.inverted_readable[1] && !reach(sp)))
		return false;
	cursor->sp = sp;
	if (fp_below)
		cursor->fp = *HCR_AT(uintptr_t, sp - fp_below);
	// The bits above the address hold a signature, where the processor signs them.
	cursor->pc = *HCR_AT(uintptr_t, sp - return_below) & HCR_PC_MASK;
	return true;
}

static bool has_caller(uint32_t rule)
{
	return field(rule, 0, KIND_BITS) <= HCR_STEP_FROM_FP;
}

unsigned hcr_unwind(const struct hcr_cursor *cursor, uint64_t *frames, unsigned most)
{
	struct hcr_cursor at = *cursor;
	unsigned count = 0;

	if (!at.pc)
		return unwind_slowly(frames, most);
	know_stack_at(at.sp);
	while (count < most) {
		uint32_t rule = rule_at(at.pc);
		if (field(rule, 0, KIND_BITS) == HCR_STEP_UNUSUAL)
			return unwind_slowly(frames, most);
		if (!has_caller(rule) || !step(&at, rule) || at.pc < LOWEST_CODE)
			break;
		if (count || !is_own(at.pc))
			frames[count++] = at.pc;
	}
	return count;
}

static void add_check(struct hcr_pattern *pattern, size_t room, struct hcr_check check)
{
	if (pattern->count < room)
		pattern->checks[pattern->count] = check;
	pattern->count++;
}

// Unwinds as hcr_unwind() does. Counts the checks, and stores as many as there is room for.
static bool trace_pattern(const struct hcr_cursor *start, unsigned most,
			  struct hcr_pattern *pattern, size_t room)
{
	struct hcr_cursor at = *start;
	uintptr_t fp_slot = 0;

	*pattern = (struct hcr_pattern){.pc = at.pc, .fp_offset = HCR_ANY_FP};
	for (unsigned count = 0; count < most && at.pc >= LOWEST_CODE;) {
		uint32_t rule = rule_at(at.pc);
		bool uses_fp = field(rule, 0, KIND_BITS) == HCR_STEP_FROM_FP;
		if (!has_caller(rule))
			return field(rule, 0, KIND_BITS) == HCR_STEP_NONE;
		if (uses_fp && fp_slot)
			add_check(pattern, room,
				  (struct hcr_check){fp_slot - start->sp, -1, at.fp - start->sp});
		else if (uses_fp)
			pattern->fp_offset = at.fp - start->sp;
		if (!step(&at, rule) || at.sp - start->sp > LARGEST_FRAME)
			return false;
		if (field(rule, FP_AT, FP_BITS))
			fp_slot = at.sp - field(rule, FP_AT, FP_BITS) * WORD;
		uintptr_t return_slot = at.sp - field(rule, RETURN_AT, RETURN_BITS) * WORD;
		add_check(pattern, room, (struct hcr_check){return_slot - start->sp, 0, at.pc});
		count += count || !is_own(at.pc);
	}
	return true;
}

struct hcr_pattern *hcr_unwind_pattern(const struct hcr_cursor *cursor, unsigned most)
{
	struct hcr_pattern measured;

	if (!cursor->pc || !trace_pattern(cursor, most, &measured, 0))
		return NULL;
	struct hcr_pattern *pattern =
		hcr_memory_take(sizeof(*pattern) + measured.count * sizeof(*pattern->checks));
	return pattern && trace_pattern(cursor, most, pattern, measured.count) ? pattern : NULL;
}
