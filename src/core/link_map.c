// Finds the dynamic loader's lists of modules from memory alone. The usual way there starts at the
// executable's program headers, which such cores lack as well.
//
//     struct r_debug  { int version; link_map *first; void *hook; int state; void *loader_base; }
//     struct link_map { bias; char *name; dynamic; next; previous; link_map *itself; ... }
//
// The fields after `previous` are glibc's own, and most move between releases.
#include <heapcore/core/link_map.h>

#include <heapcore/util/map.h>

#include <elf.h>

enum {
	MOST_MODULES = 1 << 14,
	LOADER_SPAN = 4 << 20,
	FIRST_MOVING_FIELD = 64, // in words, as is the next
	LARGEST_ENTRY = 192,
	LARGEST_TLS = 1 << 30,
};
#define LARGEST_MODULE (1ULL << 36)

static bool starts_list(const struct hc_mem *mem, uint64_t entry)
{
	uint64_t previous;

	return hc_mem_word(mem, entry + 4 * mem->word, &previous) && !previous &&
	       hc_mem_peek(mem, entry + 2 * mem->word);
}

// The first entry, if a struct r_debug lies here; else 0.
static uint64_t first_entry_of(const struct hc_mem *mem, uint64_t debug)
{
	uint32_t version = hc_mem_peek32(mem, debug);
	uint64_t first = hc_mem_peek(mem, debug + mem->word);

	return (version == 1 || version == 2) && starts_list(mem, first) ? first : 0;
}

// A prelinked loader has no base. DT_DEBUG lies in the executable's first writable segment, or in
// the one before that.
static uint64_t find_through_executable(const struct hc_core *core)
{
	const struct hc_mem *mem = &core->mem;
	size_t index = HC_RANGE_INDEX(&mem->segments, hc_core_auxv(core, AT_ENTRY));
	uint64_t first = 0;

	while (index < mem->segments.count && !(mem->segments.items[index].flags & HC_WRITE))
		index++;
	if (index == mem->segments.count)
		return 0;
	uint64_t data = mem->segments.items[index].range.start;
	struct hc_words words = {.mem = mem,
				 .rest = {data - HC_MIN(data, LOADER_SPAN), data + HC_PAGE}};
	for (uint64_t tag = 0; !first && hc_words_next(&words); tag = words.value)
		first = tag == DT_DEBUG ? first_entry_of(mem, words.value) : 0;
	return first;
}

static bool is_glibc_entry(const struct hc_mem *mem, uint64_t entry)
{
	return entry && entry % mem->word == 0 && hc_mem_peek(mem, entry + 5 * mem->word) == entry;
}

// dlmopen starts further lists, whose heads the loader keeps among its variables too.
static void find_lists(const struct hc_core *core, hc_u64s *heads)
{
	const struct hc_mem *mem = &core->mem;
	uint64_t base = hc_core_auxv(core, AT_BASE), word = mem->word;
	struct hc_words words = {.mem = mem, .rest = {base, base + LOADER_SPAN}};

	HC_PUSH(heads, base ? 0 : find_through_executable(core));
	while (base && hc_words_next(&words)) {
		if (words.value == base && !heads->items[0])
			heads->items[0] = first_entry_of(mem, words.address - 4 * word);
		else if (is_glibc_entry(mem, words.value) && starts_list(mem, words.value))
			HC_PUSH(heads, words.value);
	}
}

// The first pair of words that makes a range around the dynamic section, from the start of a page.
// Later come the image of thread-local storage, its size, the size of a block, and the alignment.
static void read_moving_fields(const struct hc_mem *mem, uint64_t address,
			       struct hc_link_entry *entry)
{
	for (unsigned index = FIRST_MOVING_FIELD; index < LARGEST_ENTRY; index++) {
		uint64_t field[4];
		for (unsigned i = 0; i < HC_LENGTH(field); i++)
			field[i] = hc_mem_peek(mem, address + (index + i) * mem->word);
		if (!entry->range.end) {
			if (field[0] && field[0] % HC_PAGE == 0 && field[0] < entry->dynamic &&
			    entry->dynamic < field[1] && field[1] - field[0] < LARGEST_MODULE)
				entry->range =
					(struct hc_range){field[0], hc_align_up(field[1], HC_PAGE)};
		} else if (hc_range_has(entry->range, field[0]) && field[1] <= field[2] &&
			   field[2] && field[2] < LARGEST_TLS &&
			   __builtin_popcountll(field[3]) == 1) {
			entry->tls_size = field[2];
			entry->tls_align = field[3];
			return;
		}
	}
}

void hc_link_map_read(const struct hc_core *core, hc_link_map *out)
{
	const struct hc_mem *mem = &core->mem;
	HC_FREE_VEC hc_u64s heads = {0};
	HC_AUTO_MAP seen = {0};
	uint64_t word = mem->word;

	find_lists(core, &heads);
	HC_EACH(head, &heads) {
		for (uint64_t previous = 0, at = *head;
		     at && out->count < MOST_MODULES &&
		     hc_mem_peek(mem, at + 4 * word) == previous && !(*hc_map_at(&seen, at))++;
		     previous = at, at = hc_mem_peek(mem, at + 3 * word)) {
			struct hc_link_entry entry = {.bias = hc_mem_peek(mem, at),
						      .name = hc_mem_peek(mem, at + word),
						      .dynamic = hc_mem_peek(mem, at + 2 * word)};
			// In a further namespace, the loader's entry only stands in for the real
			// one.
			if (is_glibc_entry(mem, at))
				read_moving_fields(mem, at, &entry);
			if (is_glibc_entry(mem, at) || !is_glibc_entry(mem, *head))
				HC_PUSH(out, entry);
		}
	}
}
