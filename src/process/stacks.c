// A stack's dead part is dropped from the roots only where the stack's bounds and its pointer are
// both certain. In doubt all of it stays live: that may hide a leak, but never invents one.
#include "process/stacks.h"

#include <heapcore/util/text.h>

#include <elf.h>

enum {
	SIGNAL_FRAME_REACH = 1 << 20,
	SMALLEST_SIGNAL_STACK = 2048,
	AUXV_COMPARED = 32
};

static struct hc_range main_stack(const struct hc_core *core)
{
	const struct hc_mem *mem = &core->mem;
	const struct hc_segment *segment = hc_mem_segment(mem, hc_core_auxv(core, AT_RANDOM));

	if (!segment)
		return (struct hc_range){0};
	struct hc_range range = segment->range;
	// mprotect splits it; the kernel keeps other mappings at a distance.
	while (segment > mem->segments.items && (--segment)->range.end == range.start &&
	       segment->flags & HC_WRITE && core->writer != HC_WRITER_QEMU)
		range.start = segment->range.start;
	return range;
}

// Where argc lies. The arguments and the environment outlive the main thread.
static uint64_t find_arguments(const struct hc_core *core, struct hc_range stack)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t at = hc_align_down(hc_core_auxv(core, AT_RANDOM), mem->word);

	for (const uint8_t *bytes; at > stack.start; at -= mem->word)
		if (core->auxv.size >= AUXV_COMPARED &&
		    (bytes = hc_mem_view(mem, at, AUXV_COMPARED)) &&
		    !memcmp(bytes, core->auxv.data, AUXV_COMPARED))
			break;
	for (uint64_t value; at > stack.start; at -= mem->word)
		if (hc_mem_word(mem, at - mem->word, &value) && value && value < HC_PAGE * 16)
			break;
	return at;
}

static struct hc_range without_guard(const struct hc_mem *mem, struct hc_range stack)
{
	const struct hc_segment *segment = hc_mem_segment(mem, stack.start);

	if (segment && !(segment->flags & HC_WRITE) && segment->range.end < stack.end)
		stack.start = segment->range.end;
	return stack;
}

static struct hc_range live_from(const struct hc_arch *arch, struct hc_range stack, uint64_t sp)
{
	if (hc_range_has(stack, sp) && sp - stack.start > arch->red_zone)
		stack.start = hc_align_down(sp - arch->red_zone, arch->word);
	return stack;
}

// Looks above `*sp` for the frame that the kernel pushed on entering an alternate stack, which
// holds { ss_sp, ss_flags, ss_size }. Moves `*sp` to the stack that was interrupted.
static struct hc_range leave_signal_stack(const struct hc_core *core, struct hc_range own,
					  uint64_t *sp)
{
	const struct hc_mem *mem = &core->mem;
	struct hc_words words = {.mem = mem, .rest = {*sp, *sp + SIGNAL_FRAME_REACH}};

	while (hc_words_next(&words) && !hc_range_has(own, words.address)) {
		if (!words.value || words.value > *sp)
			continue;
		uint64_t size = hc_mem_peek(mem, words.address + 2 * mem->word);
		struct hc_range stack = {words.value, words.value + size};
		uint64_t interrupted =
			hc_mem_peek(mem, words.address + core->arch->interrupted_sp_at);
		// After a stack overflow, the interrupted pointer lies just below its stack.
		struct hc_range near_own = {own.start - SIGNAL_FRAME_REACH, own.end};
		if (size >= SMALLEST_SIGNAL_STACK && hc_range_has(stack, words.address) &&
		    stack.end - words.address < SIGNAL_FRAME_REACH / 16 &&
		    !hc_range_has(stack, interrupted) && hc_range_has(near_own, interrupted)) {
			*sp = interrupted;
			return stack;
		}
	}
	return (struct hc_range){0};
}

// An alternate stack may be an array in a frame of the very stack that it interrupts.
static bool runs_on_inner_signal_stack(const struct hc_core *core, struct hc_range own, uint64_t sp)
{
	struct hc_range below = {own.start, sp};

	return leave_signal_stack(core, below, &sp).end;
}

static void add_thread_stack(struct hc_process *process, const struct hc_thread *thread,
			     struct hc_range own)
{
	const struct hc_core *core = process->core;
	uint64_t sp = thread->sp;

	if (!hc_range_has(own, sp)) {
		struct hc_range alternate = leave_signal_stack(core, own, &sp);
		if (alternate.end)
			HC_PUSH(&process->stacks,
				{alternate, live_from(core->arch, alternate, thread->sp),
				 HC_STACK_SIGNAL, thread});
	} else if (runs_on_inner_signal_stack(core, own, sp)) {
		sp = own.start;
	}
	HC_PUSH(&process->stacks, {own, live_from(core->arch, own, sp), HC_STACK_THREAD, thread});
}

static void add_main_stack(struct hc_process *process, const hc_control_blocks *blocks)
{
	const struct hc_core *core = process->core;
	const struct hc_thread *owner = NULL, *leader = NULL;
	struct hc_range stack = main_stack(core);

	if (!stack.end)
		return;
	HC_EACH(thread, &core->threads) {
		leader = thread->tid == core->pid ? thread : leader;
		owner = hc_range_has(stack, thread->sp) ? thread : owner;
	}
	bool main_exited = false, leader_has_other_stack = false;
	HC_EACH(block, blocks) {
		main_exited |= !block->stack.end && !block->thread && block->has_exited;
		leader_has_other_stack |=
			block->stack.end && block->thread && block->thread == leader;
	}
	if (!owner && !leader_has_other_stack)
		owner = leader;
	if (owner)
		add_thread_stack(process, owner, stack);
	else if (main_exited)
		HC_PUSH(&process->stacks,
			{stack, {find_arguments(core, stack), stack.end}, HC_STACK_EXITED, NULL});
	else
		HC_PUSH(&process->stacks, {stack, stack, HC_STACK_VANISHED, NULL});
}

static void add_created_stack(struct hc_process *process, const struct hc_control_block *block)
{
	const struct hc_core *core = process->core;
	struct hc_range stack = without_guard(&core->mem, block->stack);
	struct hc_range own_fields = {block->address,
				      block->address + core->arch->control_block.size};

	if (block->thread)
		add_thread_stack(process, block->thread, stack);
	else if (block->has_exited)
		HC_PUSH(&process->stacks,
			{stack, hc_range_common(stack, own_fields), HC_STACK_EXITED, NULL});
	else
		HC_PUSH(&process->stacks, {stack, stack, HC_STACK_VANISHED, NULL});
}

// One thread's stack may be an array in another's frame; the outer one then stands for both.
static void drop_nested(struct hc_process *process)
{
	size_t kept = 0;

	HC_SORT(&process->stacks, hc_compare_u64);
	HC_EACH(stack, &process->stacks) {
		struct hc_stack *outer = kept ? &process->stacks.items[kept - 1] : NULL;
		if (outer && stack->range.start < outer->range.end)
			outer->live = outer->range;
		else
			process->stacks.items[kept++] = *stack;
	}
	process->stacks.count = kept;
}

void hc_stacks_find(struct hc_process *process, const hc_control_blocks *blocks,
		    struct hc_caveats *caveats)
{
	size_t vanished = 0;

	add_main_stack(process, blocks);
	HC_EACH(block, blocks)
		if (block->stack.end)
			add_created_stack(process, block);
	drop_nested(process);
	HC_EACH(stack, &process->stacks) {
		HC_PUSH(&process->dead, {stack->range.start, stack->live.start});
		HC_PUSH(&process->dead, {stack->live.end, stack->range.end});
		vanished += stack->kind == HC_STACK_VANISHED;
	}
	hc_ranges_normalize(&process->dead);
	if (vanished && hc_caveats_reliable(caveats))
		hc_caveats_note(caveats,
				"%zu stack%s no thread, as in a forked child; all of such a stack "
				"counts as a root, which may hide leaks",
				vanished, vanished == 1 ? " has" : "s have");
}
