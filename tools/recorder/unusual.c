// SPDX-License-Identifier: MIT
// Signal frames, realigned frames and very large ones. Their unwind information is read each time,
// and so is every word checked.
#include "unusual.h"

#include "bounds.h"
#include "system.h"

#include <signal.h>
#include <ucontext.h>

#if HCR_HAS_OWN_UNWINDER

// Where the kernel saves registers, from the stack pointer that a handler returns with.
#ifdef __x86_64__
#define SAVED(name) offsetof(ucontext_t, uc_mcontext.gregs[name])
#define SAVED_PC SAVED(REG_RIP)
#define SAVED_SP SAVED(REG_RSP)
#define SAVED_FP SAVED(REG_RBP)
#else
#define SAVED(name) (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.name))
#define SAVED_PC SAVED(pc)
#define SAVED_SP SAVED(sp)
#define SAVED_FP SAVED(regs[29])
#define SAVED_LINK SAVED(regs[30])
#endif

struct hcr_step hcr_unusual_find_step(uintptr_t pc)
{
	struct hcr_step step = hcr_cfi_step(pc - 1);

#ifdef __aarch64__
	// The kernel's code for returning from a handler has no unwind information here.
	const uint32_t *code = HCR_AT(const uint32_t, pc);
	const uint32_t load_sigreturn_number = 0xd2801168, call_kernel = 0xd4000001;

	if (step.kind == HCR_STEP_NONE && pc % sizeof(*code) == 0 && hcr_system_can_read(pc) &&
	    code[0] == load_sigreturn_number && hcr_system_can_read(pc + sizeof(*code)) &&
	    code[1] == call_kernel)
		step.kind = HCR_STEP_SIGNAL;
#endif
	return step;
}

// A function that was interrupted may keep registers a little below its stack pointer.
static bool read_word(const struct hcr_walk *walk, uintptr_t address, uintptr_t *out)
{
	bool is_near = address - (walk->sp - HCR_LEAST_PAGE) <= HCR_LARGEST_FRAME;
	bool is_known = address >= walk->sp && address + sizeof(*out) <= walk->end;

	if (address % sizeof(*out) || !is_near || !(is_known || hcr_system_can_read(address)))
		return false;
	*out = *HCR_AT(uintptr_t, address);
	return true;
}

static void move_to(struct hcr_walk *walk, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
	bool is_known = sp >= walk->sp && sp <= walk->end;

	*walk = (struct hcr_walk){pc & HCR_PC_MASK, sp & HCR_PC_MASK, fp,
				  is_known ? walk->end : sp & HCR_PC_MASK};
}

// `link` is the return address of a function that has not stored it; 0 where that is unknown.
__attribute__((noinline)) static bool leave_function(struct hcr_walk *walk,
						     const struct hcr_step *step, uintptr_t link)
{
	uintptr_t sp = (step->kind == HCR_STEP_FROM_SP ? walk->sp : walk->fp) + step->frame_size;
	uintptr_t pc = link, fp = walk->fp;

	if (step->kind == HCR_STEP_NONE || step->kind == HCR_STEP_SIGNAL ||
	    (step->kind == HCR_STEP_REALIGNED && !read_word(walk, sp, &sp)) ||
	    sp - walk->sp > HCR_LARGEST_FRAME ||
	    (step->return_below && !read_word(walk, sp - step->return_below, &pc)) ||
	    (step->fp_below &&
	     !read_word(walk, step->fp_below == HCR_SAVED_AT_FP ? fp : sp - step->fp_below, &fp)))
		return false;
	move_to(walk, pc, sp, fp);
	return true;
}

__attribute__((noinline)) static bool leave_handler(struct hcr_walk *walk, uintptr_t *link)
{
	uintptr_t pc, sp, fp;

	*link = 0;
#ifdef SAVED_LINK
	if (!read_word(walk, walk->sp + SAVED_LINK, link))
		return false;
#endif
	if (!read_word(walk, walk->sp + SAVED_PC, &pc) ||
	    !read_word(walk, walk->sp + SAVED_SP, &sp) ||
	    !read_word(walk, walk->sp + SAVED_FP, &fp))
		return false;
	move_to(walk, pc + 1, sp, fp); // readers step back from a return address into the call
	return true;
}

HCR_RARE uintptr_t hcr_unusual_step(struct hcr_walk *walk)
{
	struct hcr_step step = hcr_unusual_find_step(walk->pc);
	uintptr_t interrupted = 0, link = 0;

	if (step.kind == HCR_STEP_SIGNAL && leave_handler(walk, &link)) {
		interrupted = walk->pc;
		step = hcr_cfi_step(interrupted - 1);
	}
	if (!leave_function(walk, &step, link))
		walk->pc = 0;
	return interrupted;
}

#endif
