// Layers above malloc that link all their blocks together, so that a lost one stays reachable. Each
// is known by its own structures, not by a library's name: it may be linked in, or switched off.
#include "heap/steps.h"

// mcheck starts a block with  size | check word | previous | next | the block | second check word.
// Nearly all blocks have one, so the first few tell.
static bool has_mcheck(const struct hc_heap *heap)
{
	enum {
		MOST_TRIED = 256
	};
	const uint64_t magic = 0xfedabeeb, all_bits = UINT64_MAX >> (64 - 8 * heap->mem->word);
	unsigned tried = 0;

	HC_EACH_ALLOCATION(block, heap, heap->used, 0, heap->count) {
		uint64_t header[6];
		for (unsigned i = 0; i < HC_LENGTH(header); i++)
			header[i] = hc_allocation_word(heap, &block, i * heap->mem->word);
		if (((header[2] + header[3]) & all_bits) == (header[1] ^ magic) &&
		    header[4] == block.address && header[5] == (block.address ^ magic))
			return true;
		if (++tried == MOST_TRIED)
			break;
	}
	return false;
}

// A slab of GSlice is an aligned block whose size is a power of two, less two words. It ends with
// free slices | number in use | next | previous, and the slabs of one size form a ring.
static bool is_slab_record(const struct hc_heap *heap, uint64_t record)
{
	const struct hc_mem *mem = heap->mem;
	hc_id id = hc_heap_find(heap, record);

	if (!hc_heap_is_used(heap, id))
		return false;
	uint64_t start = hc_heap_get(heap, id).address, size = record + 6 * mem->word - start;
	uint64_t next = hc_mem_peek(mem, record + 2 * mem->word);
	return __builtin_popcountll(size) == 1 && start % size == 0 &&
	       hc_mem_peek(mem, next + 3 * mem->word) == record;
}

// Among GSlice's variables is a table with the first slab of each size. It is absent under
// G_SLICE=always-malloc.
static bool lists_slabs(const struct hc_heap *heap, uint64_t variables)
{
	enum {
		VARIABLES_SIZE = 256,
		SIZES_TRIED = 64
	};
	struct hc_words words = {.mem = heap->mem, .rest = {variables, variables + VARIABLES_SIZE}};
	struct hc_allocation table;

	while (hc_words_next(&words))
		if (hc_heap_used_at(heap, words.value, &table))
			for (unsigned i = 0; i < SIZES_TRIED; i++)
				if (is_slab_record(heap, hc_allocation_word(heap, &table,
									    i * heap->mem->word)))
					return true;
	return false;
}

// The variables start with the smallest and the largest size of a slab.
static bool has_gslice(const struct hc_heap *heap, const struct hc_module *module)
{
	enum {
		SMALLEST_SLAB = 128,
		LARGEST_SLAB_AT_LEAST = 8192
	};
	struct hc_words words = {.mem = heap->mem, .rest = module->data};

	for (uint64_t before = 0; hc_words_next(&words); before = words.value)
		if (before == SMALLEST_SLAB && words.value >= LARGEST_SLAB_AT_LEAST &&
		    __builtin_popcountll(words.value) == 1 && lists_slabs(heap, words.address))
			return true;
	return false;
}

void hc_heap_find_layers(struct hc_heap *heap, const struct hc_core *core)
{
	if (has_mcheck(heap))
		hc_names_add(&heap->hidden_leaks,
			     "mcheck links all blocks together, so lost ones look reachable; "
			     "build the program without -lmcheck and without a call of mcheck()");
	HC_EACH(module, &core->modules)
		if (has_gslice(heap, module))
			hc_names_add(&heap->hidden_leaks,
				     "GLib's slice allocator keeps small blocks in slabs that it "
				     "links together, so lost ones look reachable; run the program "
				     "with G_SLICE=always-malloc");
}
