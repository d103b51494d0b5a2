// Control blocks come from two sources: each thread's pointer, and the lists on which glibc keeps
// all stacks. Only the lists lead to threads that have exited, and some writers omit the pointers.
#include "process/control_blocks.h"

#include <heapcore/util/text.h>

#include <elf.h>

enum {
	EXITING = 0x10,
	TERMINATED = 0x20,
	SMALLEST_STACK = 8192,
	ALIGNMENT_SLACK = 64 << 10,
	LARGEST_TLS = 1 << 30,
};

struct block_search {
	const struct hc_core *core;
	struct hc_map seen, thread_by_tid;
	hc_control_blocks *found;
};

uint64_t hc_static_tls_size(const struct hc_core *core)
{
	uint64_t size = 0;

	HC_EACH(module, &core->modules)
		if (module->tls_size && module->tls_size < LARGEST_TLS)
			size += module->tls_size + HC_MIN(module->tls_align, HC_PAGE);
	return HC_MIN(size, LARGEST_TLS);
}

// The fields stackblock and stackblock_size move between releases, but no other pair of words
// describes a range that ends just above the block.
static struct hc_range find_stack(const struct block_search *search, uint64_t block,
				  uint64_t *field)
{
	const struct hc_arch *arch = search->core->arch;
	const struct hc_mem *mem = &search->core->mem;
	uint64_t fields = block + arch->control_block.list_at;
	uint64_t reach = ALIGNMENT_SLACK + (arch->control_block.below_pointer ? LARGEST_TLS : 0);
	struct hc_words words = {.mem = mem, .rest = {fields, block + arch->control_block.size}};

	for (uint64_t start = 0; hc_words_next(&words); start = words.value) {
		uint64_t end = start + words.value;
		if (start < block && words.value >= SMALLEST_STACK && end > words.address &&
		    end - block < reach && hc_mem_segment(mem, start) &&
		    hc_mem_segment(mem, end - 1)) {
			*field = words.address - mem->word;
			return (struct hc_range){start, end};
		}
	}
	return (struct hc_range){0};
}

// In a release that has the flags at the one offset, the other holds a pointer or no such bit.
static uint32_t exit_flags(const struct hc_core *core, uint64_t block)
{
	for (size_t i = 0; i < HC_LENGTH(core->arch->control_block.cancel_flags_at); i++) {
		uint32_t flags = hc_mem_peek32(
			&core->mem, block + core->arch->control_block.cancel_flags_at[i]);
		if (flags <= UINT8_MAX && flags & EXITING)
			return flags;
	}
	return 0;
}

static bool add_block(struct block_search *search, uint64_t address)
{
	const struct hc_core *core = search->core;
	const struct hc_mem *mem = &core->mem;
	bool points_at_itself = !core->arch->control_block.below_pointer;

	if (!address || address % 16 || hc_map_find(&search->seen, address) ||
	    (points_at_itself && (hc_mem_peek(mem, address) != address ||
				  hc_mem_peek(mem, address + 2 * mem->word) != address)))
		return false;
	uint32_t flags = exit_flags(core, address);
	uint64_t stack_field = 0;
	struct hc_control_block block = {
		.address = address,
		.tid = hc_mem_peek32(mem,
				     address + core->arch->control_block.list_at + 2 * mem->word),
		.has_exited = flags & EXITING,
		.stack = find_stack(search, address, &stack_field),
	};
	if (flags & TERMINATED && stack_field)
		block.spent =
			(struct hc_range){address + core->arch->control_block.list_at, stack_field};
	if (!points_at_itself && !block.stack.end &&
	    !hc_map_find(&search->thread_by_tid, block.tid))
		return false;
	hc_map_at(&search->seen, address);
	HC_PUSH(search->found, block);
	return true;
}

static void follow_list(struct block_search *search, uint64_t previous, uint64_t node)
{
	const struct hc_mem *mem = &search->core->mem;

	while (hc_mem_peek(mem, node + mem->word) == previous &&
	       add_block(search, node - search->core->arch->control_block.list_at)) {
		previous = node;
		node = hc_mem_peek(mem, node);
	}
}

static void follow_lists(struct block_search *search)
{
	const struct hc_core *core = search->core;
	bool is_static = !hc_core_auxv(core, AT_BASE);

	HC_EACH(module, &core->modules) {
		if (!hc_starts_with(module->name, "ld") &&
		    !hc_starts_with(module->name, "libpthread") &&
		    !(is_static && module->is_executable))
			continue;
		struct hc_words words = {.mem = &core->mem, .rest = module->data};
		while (hc_words_next(&words))
			if (words.value && words.value % 16 == 0)
				follow_list(search, words.address, words.value);
	}
}

static struct hc_control_block *block_of_pointer(const struct block_search *search,
						 uint64_t pointer)
{
	const struct hc_arch *arch = search->core->arch;
	size_t index = HC_COUNT_UP_TO(search->found, pointer);
	uint64_t reach = arch->control_block.below_pointer ? 2 * arch->control_block.size : 0;

	if (!index || pointer - search->found->items[index - 1].address > reach)
		return NULL;
	return &search->found->items[index - 1];
}

void hc_control_blocks_find(const struct hc_core *core, hc_control_blocks *out)
{
	struct block_search search = {.core = core, .found = out};

	HC_EACH(thread, &core->threads)
		*hc_map_at(&search.thread_by_tid, thread->tid) = thread - core->threads.items;
	follow_lists(&search);
	HC_EACH(thread, &core->threads)
		if (thread->thread_pointer)
			add_block(&search,
				  thread->thread_pointer - core->arch->control_block.below_pointer);
	HC_SORT(out, hc_compare_u64);

	// In a container the tids in memory are not those in the notes, so pointers come first.
	HC_EACH(thread, &core->threads) {
		struct hc_control_block *block = block_of_pointer(&search, thread->thread_pointer);
		if (block && (!block->thread || hc_range_has(block->stack, thread->sp)))
			block->thread = thread;
	}
	HC_EACH(block, out) {
		const uint64_t *index = hc_map_find(&search.thread_by_tid, block->tid);
		if (!block->thread && index && !core->threads.items[*index].thread_pointer)
			block->thread = &core->threads.items[*index];
	}
	hc_map_deinit(&search.seen);
	hc_map_deinit(&search.thread_by_tid);
}
