// Finds the dynamic loader's list of modules from memory alone. The usual way there, through the
// executable's DT_DEBUG, starts at program headers that such cores often lack as well.
#include "core/loader.h"

#include <elf.h>

enum {
	MOST_MODULES = 1 << 14,
	LOADER_SPAN = 4 << 20
};

// struct r_debug { int version; link_map *map; void *brk; int state; void *loader_base; }
static uint64_t find_first_entry(const struct hc_core *core)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t base = hc_core_auxv(core, AT_BASE), word = mem->word;
	struct hc_words words = {.mem = mem, .rest = {base, base + LOADER_SPAN}};

	while (base && hc_words_next(&words)) {
		if (words.value != base)
			continue;
		uint32_t version = hc_mem_peek32(mem, words.address - 4 * word);
		uint64_t first = hc_mem_peek(mem, words.address - 3 * word), previous;
		if ((version == 1 || version == 2) &&
		    hc_mem_word(mem, first + 4 * word, &previous) && !previous)
			return first;
	}
	return 0;
}

// struct link_map { bias; char *name; dynamic; next; previous; }
void hc_core_read_link_map(const struct hc_core *core, hc_link_map *out)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t word = mem->word, previous = 0;

	for (uint64_t entry = find_first_entry(core);
	     entry && out->count < MOST_MODULES && hc_mem_peek(mem, entry + 4 * word) == previous;
	     entry = hc_mem_peek(mem, entry + 3 * word)) {
		HC_PUSH(out, {.bias = hc_mem_peek(mem, entry),
			      .name = hc_mem_peek(mem, entry + word),
			      .dynamic = hc_mem_peek(mem, entry + 2 * word)});
		previous = entry;
	}
}
