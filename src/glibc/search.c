// Looking through the address space for what malloc keeps no list of.
#include "glibc/malloc.h"

#include <heapcore/util/text.h>

void hc_glibc_unowned(const struct hc_glibc *glibc, hc_ranges *out)
{
	HC_FREE_VEC hc_ranges owned = {0};

	HC_EACH(mapping, &glibc->core->mappings)
		if (!hc_starts_with(mapping->path, "/anon_hugepage"))
			HC_PUSH(&owned, mapping->range);
	HC_EACH(module, &glibc->core->modules)
		if (module->has_headers)
			HC_PUSH(&owned, module->data);
	HC_EACH(stack, &glibc->process->stacks)
		HC_PUSH(&owned, stack->range);
	HC_EACH(claim, &glibc->heap->claims)
		HC_PUSH(&owned, claim->range);
	HC_EACH(claim, &glibc->earlier->claims)
		HC_PUSH(&owned, claim->range);
	HC_EACH(run, &glibc->runs)
		HC_PUSH(&owned, run->memory);
	hc_ranges_normalize(&owned);
	HC_EACH(segment, &glibc->mem->segments)
		if (segment->present)
			hc_ranges_subtract(segment->range, &owned, out);
	hc_ranges_normalize(out);
}

bool hc_glibc_absent(const struct hc_glibc *glibc, struct hc_range range)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t known = hc_mem_present(mem, range);

	if (glibc->core->writer == HC_WRITER_QEMU) // it dumps nothing unreadable, touched or not
		return known < hc_range_size(range);
	for (size_t i = HC_RANGE_INDEX(&mem->segments, range.start);
	     i < mem->segments.count && mem->segments.items[i].range.start < range.end; i++)
		if (!mem->segments.items[i].flags && !mem->segments.items[i].promised)
			known +=
				hc_range_size(hc_range_common(range, mem->segments.items[i].range));
	return known < hc_range_size(range);
}

void hc_glibc_find_pointers(const struct hc_glibc *glibc, struct hc_map *addresses)
{
	struct hc_words words = {.mem = glibc->mem, .rest = {0, UINT64_MAX}};
	struct hc_range wanted = {UINT64_MAX, 0};
	uint64_t address, found;

	for (size_t position = 0; hc_map_next(addresses, &position, &address, &found);)
		wanted = (struct hc_range){HC_MIN(wanted.start, address),
					   HC_MAX(wanted.end, address + 1)};
	while (hc_words_next(&words))
		if (hc_range_has(wanted, words.value) && hc_map_find(addresses, words.value))
			*hc_map_at(addresses, words.value) = 1;
}
