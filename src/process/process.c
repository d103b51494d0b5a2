#include "process/stacks.h"

#include <heapcore/util/text.h>

#include <elf.h>

static void add_storage(struct hc_process *process, const struct hc_control_block *block,
			uint64_t tls_size)
{
	const struct hc_arch *arch = process->core->arch;
	const struct hc_thread *thread = block->thread;
	uint64_t pointer = thread && thread->thread_pointer
				   ? thread->thread_pointer
				   : block->address + arch->control_block.below_pointer;
	struct hc_range range = {block->address - HC_MIN(tls_size, block->address),
				 block->address + arch->control_block.size};

	if (arch->control_block.below_pointer)
		range = (struct hc_range){block->address, pointer + 2 * arch->word + tls_size};
	if (block->stack.end)
		range = hc_range_common(range, block->stack);
	if (thread && hc_range_has(range, thread->sp) && thread->sp < block->address)
		range.start = thread->sp;
	HC_PUSH(&process->storage, {block->address, pointer, range, thread});
}

// A thread needs its stack, and its control block where the notes say that it has one.
static void check_threads(struct hc_process *process, bool has_main, struct hc_caveats *caveats)
{
	const struct hc_core *core = process->core;
	const struct hc_mem *mem = &core->mem;
	HC_FREE bool *has_stack = hc_alloc(core->threads.count, sizeof(bool));
	size_t zeroed = 0, absent = 0, with_storage = 0;

	HC_EACH(stack, &process->stacks) {
		if (stack->kind != HC_STACK_THREAD)
			continue;
		has_stack[stack->thread - core->threads.items] = true;
		absent += hc_mem_present(mem, stack->live) < hc_range_size(stack->live);
	}
	HC_EACH(storage, &process->storage)
		with_storage += storage->thread != NULL;
	HC_EACH(thread, &core->threads) {
		uint64_t word;
		if (thread->thread_pointer && !hc_mem_word(mem, thread->thread_pointer, &word))
			absent++;
		else if (thread->thread_pointer && !word)
			zeroed += process->storage.count > 0;
		else if (thread->sp && !has_stack[thread - core->threads.items])
			absent += !hc_mem_view(mem, thread->sp, 1);
	}
	process->knows_all_storage =
		with_storage && with_storage == core->threads.count && has_main;
	// With pages larger than its own, qemu drops the end of .bss, where the main TLS begins.
	if (core->writer == HC_WRITER_QEMU && hc_core_auxv(core, AT_PAGESZ) > HC_PAGE && !has_main)
		hc_caveats_gap(caveats,
			       "qemu left the main thread's control block out of the core, as "
			       "it does with pages over 4 KiB; run it with its default page size");

	if (zeroed && core->writer == HC_WRITER_GDB)
		hc_caveats_gap(
			caveats,
			"gcore wrote zeros in place of %zu thread stack%s, as it does on glibc "
			"2.42 and later; use 'heapcore --pid PID' or a kernel core instead",
			zeroed, hc_plural(zeroed));
	else if ((zeroed || absent) && !core->missing_bytes)
		hc_caveats_gap(
			caveats,
			"the stack or control block of %zu thread%s is missing from the core; "
			"take it again with 0x33 in /proc/PID/coredump_filter",
			zeroed + absent, hc_plural(zeroed + absent));
}

struct hc_process *hc_process_create(const struct hc_core *core, struct hc_caveats *caveats)
{
	struct hc_process *process = HC_NEW(struct hc_process);
	HC_FREE_VEC hc_control_blocks blocks = {0};
	uint64_t tls_size = hc_static_tls_size(core);
	bool has_main = false;

	process->core = core;
	process->interruptions = hc_alloc(core->threads.count, sizeof(struct hc_interruption));
	hc_control_blocks_find(core, &blocks);
	// The main thread keeps its TLS, and the cache that hangs from it, after pthread_exit.
	HC_EACH(block, &blocks) {
		has_main |= !block->stack.end;
		if (block->thread || !block->has_exited || !block->stack.end)
			add_storage(process, block, tls_size);
	}
	hc_stacks_find(process, &blocks, caveats);
	check_threads(process, has_main, caveats);
	return process;
}

void hc_process_destroy(struct hc_process *process)
{
	if (!process)
		return;
	free(process->stacks.items);
	free(process->storage.items);
	free(process->dead.items);
	free(process->interruptions);
	free(process);
}

const struct hc_thread_storage *hc_process_storage(const struct hc_process *process,
						   const struct hc_thread *thread)
{
	size_t index = HC_COUNT_UP_TO(&process->storage, thread->thread_pointer);

	if (index && process->storage.items[index - 1].thread == thread)
		return &process->storage.items[index - 1];
	HC_EACH(storage, &process->storage)
		if (storage->thread == thread)
			return storage;
	return NULL;
}
