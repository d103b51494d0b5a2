// Notices when something other than glibc serves malloc, so that an empty heap is no clean bill.
//
// libc calls malloc and free through its own table of imports, like any other module. Where
// something has replaced them, that table points into the replacement.
#include "glibc/malloc.h"

#include <heapcore/util/text.h>

static const struct {
	const char *module, *name;
} allocators[] = {
	{"libjemalloc", "jemalloc"},
	{"libtcmalloc", "tcmalloc"},
	{"libmimalloc", "mimalloc"},
	{"libsnmalloc", "snmalloc"},
	{"libhoard", "Hoard"},
	{"libtbbmalloc_proxy", "TBB's allocator"},
	{"libhardened_malloc", "hardened_malloc"},
	{"ld-musl", "musl"},
	{"libc.musl", "musl"},
	{"libasan", "AddressSanitizer"},
	{"libhwasan", "HWAddressSanitizer"},
	{"liblsan", "LeakSanitizer"},
	{"libtsan", "ThreadSanitizer"},
	{"libclang_rt", "a sanitizer"},
	{"vgpreload_memcheck", "Valgrind"},
};

static const char *allocator_in(const struct hc_module *module)
{
	for (size_t i = 0; i < HC_LENGTH(allocators); i++)
		if (hc_starts_with(module->name, allocators[i].module))
			return allocators[i].name;
	return strstr(module->path, "musl") && hc_glibc_is_libc(module) ? "musl" : NULL;
}

static bool is_part_of_glibc(const struct hc_module *module)
{
	return hc_glibc_is_libc(module) || hc_starts_with(module->name, "ld") ||
	       hc_starts_with(module->name, "libpthread") || module->name[0] == '[';
}

static bool is_recorder(const struct hc_module *module)
{
	return hc_starts_with(module->name, "libheapcore-record");
}

// The other module with at least two functions in this table, or NULL.
static const struct hc_module *find_provider(const struct hc_core *core, struct hc_range table)
{
	struct hc_words words = {.mem = &core->mem, .rest = table};
	const struct hc_module *seen = NULL;

	while (hc_words_next(&words)) {
		const struct hc_module *module = hc_core_module(core, words.value);
		if (!module || is_part_of_glibc(module) ||
		    hc_range_has(module->range, table.start) || words.value >= module->data.start)
			continue;
		if (module == seen)
			return module;
		seen = module;
	}
	return NULL;
}

static const struct hc_module *find_replacement(const struct hc_glibc *glibc)
{
	const struct hc_module *libc = hc_core_module(glibc->core, glibc->arenas.items[0].address);
	const struct hc_module *provider =
		hc_glibc_is_libc(libc) ? find_provider(glibc->core, libc->relro) : NULL;

	// The recorder only passes calls on.
	return provider && is_recorder(provider) ? find_provider(glibc->core, provider->data)
						 : provider;
}

static void report(struct hc_glibc *glibc, const char *name, const struct hc_module *module)
{
	hc_caveats_gap(
		glibc->caveats,
		"malloc is served by %s (%s), and heapcore reads only glibc's malloc; run the "
		"program with that one, and take the core again",
		name, module->name);
}

void hc_glibc_check_serves_malloc(struct hc_glibc *glibc)
{
	const struct hc_heap *heap = glibc->heap;
	bool has_state = glibc->arenas.count && glibc->arenas.items[0].is_main &&
			 glibc->arenas.items[0].address;
	const struct hc_module *replacement = has_state ? find_replacement(glibc) : NULL;
	bool is_empty = !has_state || !hc_bitmap_count(heap->used, heap->count);

	HC_EACH(module, &glibc->core->modules) {
		const char *name = allocator_in(module);
		if (name && (is_empty || module == replacement)) {
			report(glibc, name, module);
			return;
		}
		if (name)
			hc_caveats_note(glibc->caveats,
					"%s is loaded beside glibc's malloc; what it allocates is "
					"out of view",
					name);
	}
	if (replacement && is_empty)
		report(glibc, "another allocator or a sanitizer, linked in", replacement);
	else if (!has_state && hc_caveats_reliable(glibc->caveats))
		hc_caveats_gap(glibc->caveats,
			       "no state of glibc's malloc is in the core: the program uses "
			       "another allocator (musl's, Go's, or one linked in), the dump left "
			       "libc's data out, or this is glibc 2.12 before its first malloc; "
			       "use glibc's malloc, with 0x33 in /proc/PID/coredump_filter");
}
