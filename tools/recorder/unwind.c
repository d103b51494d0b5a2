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

	PAGE = 4096,
	LARGEST_FRAME = 64 << 20,
};

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

static uint64_t (*rules)[WAYS];

bool hcr_unwind_start(void)
{
	rules = hcr_memory_take(sizeof(*rules) << SET_BITS);
	return rules;
}

void hcr_unwind_forget(void)
{
	for (size_t set = 0; set < 1U << SET_BITS; set++)
		for (size_t way = 0; way < WAYS; way++)
			HCR_PUBLISH(rules[set][way], 0);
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
		trace->frames[trace->count++] = pc + (was_interrupted != 0);
	return trace->count < trace->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

HCR_RARE static unsigned unwind_slowly(uint64_t *frames, unsigned most)
{
	struct trace trace = {frames, 0, most};

	_Unwind_Backtrace(add_frame, &trace);
	hcr_scrub_deep();
	return trace.count;
}

#if HCR_DWARF_SP < 0

unsigned hcr_unwind(uint64_t *frames, unsigned most)
{
	return unwind_slowly(frames, most);
}

#else

#ifdef __x86_64__
#define READ_REGISTERS "mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
#else
#define READ_REGISTERS "mov %2, x29; mov %1, sp; adr %0, .+4"
#endif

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
	uint64_t rule = pc >> SET_BITS << RULE_BITS | pack(hcr_cfi_step(pc - 1));

	HCR_PUBLISH(set[1], HCR_LOAD(set[0]));
	HCR_PUBLISH(set[0], rule);
	hcr_scrub_deep();
	return rule;
}

static uint64_t rule_at(uintptr_t pc)
{
	uint64_t *set = rules[pc % (1U << SET_BITS)];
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
	bool refused = syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EFAULT;

	errno = saved;
	return !refused;
}

// Unwind information that is wrong, as in some assembly and at the base of some coroutines, must
// not crash the program. So pages are tried once, from the stack pointer up, before they are read.
HCR_RARE static bool reach(uintptr_t *known_end, uintptr_t end)
{
	uintptr_t *known = hcr_thread.inverted_readable;

	if (end - *known_end > LARGEST_FRAME)
		return false;
	while (*known_end < end) {
		if (known[0] && *known_end >= ~known[0] && *known_end < ~known[1])
			*known_end = ~known[1];
		else if (is_readable(*known_end))
			*known_end += PAGE;
		else
			return false;
	}
	return true;
}

unsigned hcr_unwind(uint64_t *frames, unsigned most)
{
	uintptr_t *known = hcr_thread.inverted_readable, pc, sp, fp;
	unsigned count = 0;

	__asm__ volatile(READ_REGISTERS : "=r"(pc), "=r"(sp), "=r"(fp));
	bool is_known = sp >= ~known[0] && sp < ~known[1];
	uintptr_t start = is_known ? ~known[0] : sp / PAGE * PAGE;
	uintptr_t end = is_known ? ~known[1] : start + PAGE;

	while (count < most) {
		uint64_t rule = rule_at(pc);
		unsigned kind = field(rule, 0, KIND_BITS);
		if (kind == HCR_STEP_UNUSUAL)
			return unwind_slowly(frames, most);
		uintptr_t caller_sp = (kind == HCR_STEP_FROM_FP ? fp : sp) +
				      field(rule, SIZE_AT, SIZE_BITS) * WORD;
		uintptr_t fp_below = field(rule, FP_AT, FP_BITS) * WORD;
		uintptr_t return_below = field(rule, RETURN_AT, RETURN_BITS) * WORD;
		if (kind == HCR_STEP_NONE || caller_sp < sp + (fp_below > return_below ? fp_below : return_below))
			break;
		if (caller_sp > end) {
			uintptr_t reached = end;
			if (!reach(&reached, caller_sp))
				break;
			end = reached;
		}
		sp = caller_sp;
		if (fp_below)
			fp = *HCR_AT(uintptr_t, sp - fp_below);
		// The bits above the address hold a signature, where the processor signs them.
		pc = *HCR_AT(uintptr_t, sp - return_below) & ((1ULL << HCR_ADDRESS_BITS) - 1);
		if (pc < 1U << SET_BITS)
			break;
		if (count || !is_own(pc))
			frames[count++] = pc;
	}
	known[0] = ~start;
	known[1] = ~end;
	return count;
}

#endif
