// A stack's dead part is dropped from the roots only where the stack's bounds and its pointer are
// both certain. In doubt all of it stays live: that may hide a leak, but never invents one.
#include "process/stacks.h"

#include <heapcore/util/text.h>

#include <elf.h>

enum {
	SIGNAL_FRAME_REACH = 1 << 20,
	SMALLEST_COROUTINE_STACK = 2048,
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

// The kernel's frame on an alternate stack holds { ss_sp, ss_flags, ss_size }. A frame without
// them leaves only the part in use to be known.
static struct hc_range signal_stack_of(const struct hc_core *core, uint64_t sp_at, uint64_t sp)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t fields = sp_at - core->arch->signal_context.sp_at,
		 start = hc_mem_peek(mem, fields);
	struct hc_range stack = {start, start + hc_mem_peek(mem, fields + 2 * mem->word)};

	if (start && hc_range_has(stack, sp) && hc_range_has(stack, sp_at))
		return stack;
	return core->arch->signal_context.may_lack_stack ? (struct hc_range){sp, sp_at}
							 : (struct hc_range){0};
}

// Looks in `frames` for the signal that took the thread off the stack `left`. Returns the
// alternate stack, and moves `*sp` to where the thread was.
static struct hc_range leave_signal_stack(const struct hc_core *core, struct hc_range frames,
					  struct hc_range left, uint64_t *sp)
{
	struct hc_words words = {.mem = &core->mem, .rest = frames};

	// After a stack overflow, the interrupted pointer lies just below its stack.
	left.start -= HC_MIN(left.start, SIGNAL_FRAME_REACH);
	while (hc_words_next(&words)) {
		if (!hc_range_has(left, words.value) ||
		    !core->arch->signal_context.is_at(&core->mem, words.address))
			continue;
		struct hc_range stack = signal_stack_of(core, words.address, *sp);
		// A second signal may have come while the handler ran.
		if (stack.end && (words.value < stack.start || words.value > stack.end)) {
			*sp = words.value;
			return stack;
		}
	}
	return (struct hc_range){0};
}

// The latest signal that came while the thread was on its own stack.
static struct hc_interruption find_interruption(const struct hc_core *core, struct hc_range frames,
						struct hc_range own)
{
	const struct hc_mem *mem = &core->mem;
	struct hc_words words = {.mem = mem, .rest = frames};

	while (hc_words_next(&words)) {
		uint64_t place = words.address;
		if (hc_range_has(own, words.value) && core->arch->signal_context.is_at(mem, place))
			return (struct hc_interruption){
				.sp = words.value,
				.pc = hc_mem_peek(mem, place + core->arch->signal_context.pc_after),
				.registers = {place - core->arch->signal_context.first_before,
					      place + core->arch->signal_context.pc_after},
				.was_working = core->arch->signal_context.was_working(mem, place)};
	}
	return (struct hc_interruption){0};
}

static void add_thread_stack(struct hc_process *process, const struct hc_thread *thread,
			     struct hc_range own)
{
	const struct hc_core *core = process->core;
	uint64_t sp = thread->sp;
	struct hc_range frames = {sp, sp + SIGNAL_FRAME_REACH};

	if (sp < own.end)
		frames.end = HC_MIN(frames.end, sp < own.start ? own.start : own.end);
	process->interruptions[thread - core->threads.items] = find_interruption(core, frames, own);
	if (!hc_range_has(own, sp)) {
		struct hc_range alternate = leave_signal_stack(core, frames, own, &sp);
		if (alternate.end)
			HC_PUSH(&process->stacks,
				{alternate, live_from(core->arch, alternate, thread->sp),
				 HC_STACK_SIGNAL, .thread = thread});
	} else {
		// An alternate stack may be an array in a frame of the very stack that it
		// interrupts.
		leave_signal_stack(core, frames, (struct hc_range){own.start, sp}, &sp);
	}
	HC_PUSH(&process->stacks,
		{own, live_from(core->arch, own, sp), HC_STACK_THREAD, .thread = thread});
}

static void add_main_stack(struct hc_process *process, const hc_control_blocks *blocks,
			   bool has_all_threads)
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
	bool leader_has_other_stack = false; // in the child of a fork by another thread
	HC_EACH(block, blocks)
		leader_has_other_stack |=
			block->stack.end && block->thread && block->thread == leader;
	if (!owner && !leader_has_other_stack)
		owner = leader;
	if (owner)
		add_thread_stack(process, owner, stack);
	else if (!leader && core->pid && has_all_threads && core->writer != HC_WRITER_QEMU)
		HC_PUSH(&process->stacks, {stack,
					   {find_arguments(core, stack), stack.end},
					   HC_STACK_EXITED,
					   .thread = NULL});
	else
		HC_PUSH(&process->stacks, {stack, stack, HC_STACK_VANISHED, .thread = NULL});
}

static void add_created_stack(struct hc_process *process, const struct hc_control_block *block)
{
	const struct hc_core *core = process->core;
	struct hc_range stack = without_guard(&core->mem, block->stack);
	struct hc_range own_fields = {block->address,
				      block->address + core->arch->control_block.size};

	if (!block->thread && block->spent.end)
		HC_PUSH(&process->dead, block->spent);
	if (block->thread)
		add_thread_stack(process, block->thread, stack);
	else if (block->has_exited)
		HC_PUSH(&process->stacks, {stack, hc_range_common(stack, own_fields),
					   HC_STACK_EXITED, .thread = NULL});
	else
		HC_PUSH(&process->stacks, {stack, stack, HC_STACK_VANISHED, .thread = NULL});
	HC_LAST(&process->stacks).handle = block->address;
	HC_LAST(&process->stacks).is_unjoined =
		!block->thread && block->has_exited && !block->spent.end;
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

// Looks for a ucontext_t whose stack holds a thread's stack pointer and is itself a part of that
// thread's stack. Frames below it are then alive too, and nothing says how far down.
static void find_coroutines_in(struct hc_process *process, struct hc_range range)
{
	const struct hc_core *core = process->core;
	const struct hc_mem *mem = &core->mem;
	struct hc_words words = {.mem = mem, .rest = range};
	struct hc_range all = {process->stacks.items[0].range.start,
			       HC_LAST(&process->stacks).range.end};

	while (hc_words_next(&words)) {
		struct hc_stack *stack = hc_range_has(all, words.value)
						 ? HC_RANGE_FIND(&process->stacks, words.value)
						 : NULL;
		if (!stack || stack->kind != HC_STACK_THREAD || words.value > stack->thread->sp)
			continue;
		struct hc_range own = {
			words.value, words.value + hc_mem_peek(mem, words.address + 2 * mem->word)};
		if (hc_range_size(own) >= SMALLEST_COROUTINE_STACK && own.end < stack->range.end &&
		    hc_range_has(own, stack->thread->sp) && stack->live.start >= own.start &&
		    hc_range_has(
			    own,
			    hc_mem_peek(mem, words.address + core->arch->signal_context.sp_at) - 1))
			stack->live = stack->range;
	}
}

// A coroutine's stack may be an array in a frame, as in the manual's example of makecontext().
static void keep_frames_below_coroutines(struct hc_process *process)
{
	if (!process->stacks.count)
		return;
	HC_EACH(module, &process->core->modules)
		find_coroutines_in(process, module->data);
	HC_EACH(stack, &process->stacks)
		if (stack->kind == HC_STACK_THREAD)
			find_coroutines_in(process, stack->live);
}

void hc_stacks_find(struct hc_process *process, const hc_control_blocks *blocks,
		    struct hc_caveats *caveats)
{
	size_t vanished = 0;

	add_main_stack(process, blocks, hc_caveats_reliable(caveats));
	HC_EACH(block, blocks)
		if (block->stack.end)
			add_created_stack(process, block);
	drop_nested(process);
	keep_frames_below_coroutines(process);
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
