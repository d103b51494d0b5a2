#include "naming/runtime.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/containers/libstdcxx.h>

static void label(struct hc_naming *naming, hc_id id, const char *name, const char *remark)
{
	hc_labels_set(
		&naming->labels, id,
		hc_labels_add(&naming->labels, (struct hc_label){name, HC_FROM_SHAPE, HC_SURE_TYPE,
								 .remark = remark}));
	if (naming->containers->entries[id])
		naming->containers->entries[id] = 0;
}

void hc_name_stream(struct hc_naming *naming, uint64_t address)
{
	enum {
		BUFFER = 7,
		BUFFER_END,
		WORDS,
		SMALLEST_FILE = 27,
		LARGEST_FILE = 160
	};
	const struct hc_heap *heap = naming->roots->heap;
	uint64_t words[WORDS];
	struct hc_allocation block;

	for (unsigned i = 0; i < WORDS; i++)
		words[i] = hc_mem_peek(heap->mem, address + i * heap->mem->word);
	// The pointers for reading and writing all lie in the buffer.
	for (unsigned i = 1; i < BUFFER; i++)
		if (words[i] && (words[i] < words[BUFFER] || words[i] > words[BUFFER_END]))
			return;
	if (hc_heap_used_at(heap, address, &block) &&
	    block.size >= SMALLEST_FILE * heap->mem->word &&
	    block.size <= LARGEST_FILE * heap->mem->word)
		label(naming, block.id, "FILE", "a stream of stdio");
	if (hc_heap_used_at(heap, words[BUFFER], &block) &&
	    hc_request_fits(heap, &block, words[BUFFER_END] - words[BUFFER]))
		label(naming, block.id, "stdio buffer", NULL);
}

// Entries have two words. The pointer skips the first, which holds the number of modules.
static void label_dtv(struct hc_naming *naming, uint64_t pointer)
{
	const struct hc_heap *heap = naming->roots->heap;
	uint64_t entry = 2 * heap->mem->word;
	struct hc_allocation dtv, block;

	if (!hc_heap_used_at(heap, pointer - entry, &dtv))
		return;
	uint64_t modules = hc_block_word(heap, &dtv, 0);
	if (!modules || modules > dtv.size || !hc_request_fits(heap, &dtv, (modules + 2) * entry))
		return;
	label(naming, dtv.id, "DTV", "a thread's table of thread-local storage");
	for (uint64_t i = 2; i < modules + 2; i++) {
		hc_id id = hc_heap_find(heap, hc_block_word(heap, &dtv, 2 * i));
		if (hc_heap_is_used(heap, id) && !hc_labels_number(&naming->labels, id) &&
		    hc_heap_used_at(heap, hc_block_word(heap, &dtv, 2 * i + 1), &block) &&
		    block.id == id)
			label(naming, id, "dynamic TLS", "a loaded library's thread-local storage");
	}
}

static void label_thread_tables(struct hc_naming *naming)
{
	const struct hc_process *process = naming->roots->process;
	const struct hc_mem *mem = &process->core->mem;
	bool follows_self_pointer = !process->core->arch->control_block.below_pointer;

	HC_EACH(storage, &process->storage)
		label_dtv(naming, hc_mem_peek(mem, storage->thread_pointer +
							   (follows_self_pointer ? mem->word : 0)));
	// A stack that is kept for reuse keeps its table too.
	HC_EACH(stack, &process->stacks) {
		if (stack->kind != HC_STACK_EXITED)
			continue;
		uint64_t top = HC_MIN(hc_range_size(stack->range), 2 * HC_PAGE);
		for (struct hc_words words = {.mem = mem,
					     .rest = {stack->range.end - top, stack->range.end}};
		     hc_words_next(&words);) {
			uint64_t before = words.address - mem->word;
			if (words.value &&
			    (!follows_self_pointer || hc_mem_peek(mem, before) == before))
				label_dtv(naming, words.value);
		}
	}
}

void hc_name_runtime_blocks(struct hc_naming *naming)
{
	const struct hc_heap *heap = naming->roots->heap;
	struct hc_allocation pool;

	HC_EACH(root, &naming->roots->ranges) {
		if (root->kind != HC_ROOT_MODULE)
			continue;
		for (struct hc_words words = {.mem = heap->mem, .rest = root->range};
		     hc_words_next(&words);)
			if (hc_starts_stream(words.value))
				hc_name_stream(naming, words.address);
			else if (hc_libstdcxx_exception_pool(heap, words.address, words.value,
							     &pool))
				label(naming, pool.id, "exception pool",
				      "libstdc++'s reserve for throwing when memory has run out");
	}
	label_thread_tables(naming);
	HC_EACH(pin, &heap->pins)
		if (pin->name)
			label(naming, pin->id, pin->name, NULL);
}
