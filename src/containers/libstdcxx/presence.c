#include <heapcore/containers/libstdcxx.h>

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/text.h>

// libstdc++ keeps:  first free entry | arena | its size.  An entry starts with its own size.
bool hc_libstdcxx_exception_pool(const struct hc_heap *heap, uint64_t slot, uint64_t value,
				 struct hc_allocation *pool)
{
	enum {
		SMALLEST = 4096
	};
	unsigned word = heap->mem->word;

	if (!hc_heap_used_at(heap, value, pool) || pool->size < SMALLEST)
		return false;
	uint64_t size = hc_mem_peek(heap->mem, slot + word);
	return hc_request_fits(heap, pool, size) && hc_mem_peek(heap->mem, slot - word) == value &&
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

static bool has_module(const struct hc_core *core, const char *prefix)
{
	HC_EACH(module, &core->modules)
		if (hc_starts_with(module->name, prefix))
			return true;
	return false;
}

static bool has_exception_pool(const struct hc_roots *roots)
{
	struct hc_allocation pool;

	HC_EACH(root, &roots->ranges) {
		if (root->kind != HC_ROOT_MODULE)
			continue;
		for (struct hc_words words = {.mem = roots->heap->mem, .rest = root->range};
		     hc_words_next(&words);)
			if (hc_libstdcxx_exception_pool(roots->heap, words.address, words.value,
							&pool))
				return true;
	}
	return false;
}

static bool has_linked_runtime(const struct hc_core *core)
{
	const struct hc_module *executable = hc_core_executable(core);

	return executable && has_type_infos(&core->mem, executable);
}

bool hc_libstdcxx_is_present(const struct hc_roots *roots)
{
	const struct hc_core *core = roots->process->core;

	return has_module(core, "libstdc++") || has_module(core, "libc++") ||
	       has_exception_pool(roots) || has_linked_runtime(core);
}

bool hc_libcxx_is_present(const struct hc_roots *roots)
{
	const struct hc_core *core = roots->process->core;

	return has_module(core, "libc++") ||
	       (!has_module(core, "libstdc++") && has_linked_runtime(core) &&
		!has_exception_pool(roots));
}
