#include "runtime.h"

#include "shape.h"

static void label(struct hc_naming *types, hc_id id, const char *name, const char *remark)
{
	types->labels.numbers[id] =
		hc_labels_add(&types->labels, (struct hc_label){.name = name,
								.source = HC_FROM_SHAPE,
								.confidence = HC_SURE_TYPE,
								.remark = remark});
	types->holders[id] = 0;
}

// libstdc++ keeps:  first free entry | arena | its size.  An entry starts with its own size.
static bool is_exception_pool(const struct hc_heap *heap, uint64_t slot, uint64_t value,
			      struct hc_allocation *pool)
{
	enum {
		SMALLEST = 4096
	};
	unsigned word = heap->mem->word;

	if (!hc_heap_used_at(heap, value, pool) || pool->size < SMALLEST)
		return false;
	uint64_t size = hc_mem_peek(heap->mem, slot + word);
	return hc_block_fits(pool, size) && hc_mem_peek(heap->mem, slot - word) == value &&
	       hc_block_word(heap, pool, 0) == size && !hc_block_word(heap, pool, 1);
}

// The type_info of __si_class_type_info is an instance of the class that it describes.
static bool has_type_infos(const struct hc_mem *mem, const struct hc_module *module)
{
	for (struct hc_words words = {.mem = mem, .rest = module->relro}; hc_words_next(&words);)
		if (hc_range_has(module->relro, words.value) &&
		    hc_mem_peek(mem, words.value - mem->word) == words.address &&
		    !hc_mem_peek(mem, words.value - 2 * mem->word) &&
		    hc_range_has(module->relro, hc_mem_peek(mem, words.address + 2 * mem->word)))
			return true;
	return false;
}

bool hc_runtime_has_cxx(const struct hc_roots *roots)
{
	const struct hc_core *core = roots->process->core;
	struct hc_allocation pool;

	HC_EACH(module, &core->modules)
		if (hc_starts_with(module->name, "libstdc++"))
			return true;
	HC_EACH(root, &roots->ranges) {
		if (root->kind != HC_ROOT_MODULE)
			continue;
		for (struct hc_words words = {.mem = &core->mem, .rest = root->range};
		     hc_words_next(&words);)
			if (is_exception_pool(roots->heap, words.address, words.value, &pool))
				return true;
	}
	const struct hc_module *executable = hc_core_executable(core);
	return executable && has_type_infos(&core->mem, executable);
}

void hc_runtime_label_stream(struct hc_naming *types, uint64_t address)
{
	enum {
		BUFFER = 7,
		BUFFER_END,
		WORDS,
		SMALLEST_FILE = 27,
		LARGEST_FILE = 160
	};
	const struct hc_heap *heap = types->roots->heap;
	uint64_t words[WORDS];
	struct hc_allocation block;

	hc_header_read(heap, address, words, WORDS);
	// The pointers for reading and writing all lie in the buffer.
	for (unsigned i = 1; i < BUFFER; i++)
		if (words[i] && (words[i] < words[BUFFER] || words[i] > words[BUFFER_END]))
			return;
	if (hc_heap_used_at(heap, address, &block) &&
	    block.size >= SMALLEST_FILE * heap->mem->word &&
	    block.size <= LARGEST_FILE * heap->mem->word)
		label(types, block.id, "FILE", "a stream of stdio");
	if (hc_heap_used_at(heap, words[BUFFER], &block) &&
	    hc_block_fits(&block, words[BUFFER_END] - words[BUFFER]))
		label(types, block.id, "stdio buffer", NULL);
}

// Entries have two words. The pointer skips the first, which holds the number of modules.
static void label_dtv(struct hc_naming *types, uint64_t pointer)
{
	const struct hc_heap *heap = types->roots->heap;
	uint64_t entry = 2 * heap->mem->word;
	struct hc_allocation dtv, block;

	if (!hc_heap_used_at(heap, pointer - entry, &dtv))
		return;
	uint64_t modules = hc_block_word(heap, &dtv, 0);
	if (!modules || modules > dtv.size || !hc_block_fits(&dtv, (modules + 2) * entry))
		return;
	label(types, dtv.id, "DTV", "a thread's table of thread-local storage");
	for (uint64_t i = 2; i < modules + 2; i++) {
		hc_id id = hc_heap_find(heap, hc_block_word(heap, &dtv, 2 * i));
		if (hc_heap_is_used(heap, id) && !types->labels.numbers[id] &&
		    hc_heap_used_at(heap, hc_block_word(heap, &dtv, 2 * i + 1), &block) &&
		    block.id == id)
			label(types, id, "dynamic TLS", "a loaded library's thread-local storage");
	}
}

static void label_thread_tables(struct hc_naming *types)
{
	const struct hc_process *process = types->roots->process;
	const struct hc_mem *mem = &process->core->mem;
	bool follows_self_pointer = !process->core->arch->control_block.below_pointer;

	HC_EACH(storage, &process->storage)
		label_dtv(types, hc_mem_peek(mem, storage->thread_pointer +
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
				label_dtv(types, words.value);
		}
	}
}

void hc_runtime_label(struct hc_naming *types)
{
	const struct hc_heap *heap = types->roots->heap;
	struct hc_allocation pool;

	HC_EACH(root, &types->roots->ranges) {
		if (root->kind != HC_ROOT_MODULE)
			continue;
		for (struct hc_words words = {.mem = heap->mem, .rest = root->range};
		     hc_words_next(&words);)
			if (hc_runtime_is_stream(words.value))
				hc_runtime_label_stream(types, words.address);
			else if (is_exception_pool(heap, words.address, words.value, &pool))
				label(types, pool.id, "exception pool",
				      "libstdc++'s reserve for throwing when memory has run out");
	}
	label_thread_tables(types);
	HC_EACH(pin, &heap->pins)
		if (pin->name)
			label(types, pin->id, pin->name, NULL);
}
