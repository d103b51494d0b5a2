// Decides whether one of the allocators that were read serves malloc. If none does, an empty heap
// must not pass for a clean one.
//
// libc calls malloc and free through its own table of imports, like any other module. Where
// something has replaced them, that table points into the replacement.
#include "heap/steps.h"

#include <heapcore/util/text.h>

static const struct {
	const char *module, *name;
} libraries[] = {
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
	for (size_t i = 0; i < HC_LENGTH(libraries); i++)
		if (hc_starts_with(module->name, libraries[i].module))
			return libraries[i].name;
	return strstr(module->path, "musl") && hc_module_is_libc(module) ? "musl" : NULL;
}

static bool is_part_of_glibc(const struct hc_module *module)
{
	return hc_module_is_libc(module) || hc_starts_with(module->name, "ld") ||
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

// Accepts NULL.
static const struct hc_module *find_replacement(const struct hc_core *core,
						const struct hc_module *libc)
{
	const struct hc_module *provider = libc ? find_provider(core, libc->relro) : NULL;

	// The recorder only passes calls on.
	return provider && is_recorder(provider) ? find_provider(core, provider->data) : provider;
}

// The allocator whose variables lie in the range, or NULL.
static const struct hc_allocator *allocator_within(const struct hc_heap *heap,
						   struct hc_range range)
{
	HC_EACH(allocator, &heap->allocators)
		HC_EACH(claim, &allocator->own->claims)
			if (claim->kind == HC_CLAIM_STATE && !allocator->ops->runtime &&
			    hc_range_has(range, claim->range.start))
				return allocator;
	return NULL;
}

// NULL in a static program. Of several, one whose allocator was read comes first.
static const struct hc_module *find_libc(const struct hc_heap *heap, const struct hc_core *core)
{
	const struct hc_module *unread = NULL;

	HC_EACH(module, &core->modules) {
		if (hc_module_is_libc(module) && allocator_within(heap, module->range))
			return module;
		if (hc_module_is_libc(module))
			unread = module;
	}
	return unread;
}

// The allocator in a module, or else one that its own table of imports leads to. A shim passes
// calls on, and so do the stubs of a program at a fixed address that takes the address of malloc.
static const struct hc_allocator *allocator_behind(const struct hc_heap *heap,
						   const struct hc_core *core,
						   const struct hc_module *replacement)
{
	enum {
		LAZY_IMPORTS = 64 << 10 // these follow RELRO
	};
	const struct hc_allocator *allocator = allocator_within(heap, replacement->range);
	struct hc_range imports = {replacement->data.start,
				   HC_MAX(replacement->data.start, replacement->relro.end) +
					   LAZY_IMPORTS};
	struct hc_words words = {.mem = &core->mem,
				 .rest = hc_range_common(imports, replacement->data)};

	while (!allocator && hc_words_next(&words)) {
		const struct hc_module *module = hc_core_module(core, words.value);
		if (module && module != replacement && !is_part_of_glibc(module) &&
		    words.value < module->data.start)
			allocator = allocator_within(heap, module->range);
	}
	return allocator;
}

// Without a replacement, malloc is libc's; or, in a static program, whichever it has.
static const struct hc_allocator *find_default(const struct hc_heap *heap,
					       const struct hc_process *process,
					       const struct hc_module *libc)
{
	const struct hc_allocator *allocator =
		allocator_within(heap, libc ? libc->range : (struct hc_range){0, UINT64_MAX});
	const struct hc_allocator *in_libc = NULL;

	if (libc || !allocator)
		return allocator;
	HC_EACH(each, &heap->allocators)
		if (!strcmp(each->ops->name, "glibc") && each->own->arenas.count)
			in_libc = each;
	if (in_libc && (in_libc->own->count || in_libc == allocator))
		return in_libc;
	// Threads that are not glibc's mean another libc, whose malloc may be at work as well.
	bool has_other_libc = process->core->threads.count && !process->storage.count;
	return has_other_libc ? in_libc : allocator;
}

static void report(struct hc_caveats *caveats, const char *name, const struct hc_module *module)
{
	bool is_family_known = strstr("jemalloc tcmalloc mimalloc", name);

	hc_caveats_gap(
		caveats,
		"malloc is served by %s (%s), %s; run the program with glibc's malloc, jemalloc 5, "
		"gperftools or mimalloc 2 or 3, and take the core again",
		name, module->name,
		is_family_known ? "but no heap with a layout that heapcore knows is in the core"
				: "which heapcore does not read");
}

void hc_heap_check_server(const struct hc_heap *heap, const struct hc_process *process,
			  struct hc_caveats *caveats)
{
	const struct hc_core *core = process->core;
	const struct hc_module *libc = find_libc(heap, core);
	const struct hc_module *replacement = find_replacement(core, libc);
	const struct hc_allocator *server =
		replacement ? allocator_behind(heap, core, replacement) : NULL;
	bool is_replaced_by_known = server;

	if (!server)
		server = find_default(heap, process, libc);
	// A module may also replace malloc only to pass the calls on, so what libc holds decides.
	bool is_unread = !is_replaced_by_known &&
			 (!server || !hc_bitmap_count(server->own->used, server->own->count));
	HC_EACH(module, &core->modules) {
		const char *name = allocator_in(module);
		if (!name || allocator_within(heap, module->range))
			continue;
		if (is_unread || module == replacement) {
			report(caveats, name, module);
			return;
		}
		hc_caveats_note(caveats,
				"%s is loaded beside %s's malloc; what it allocates is out of view",
				name, server->ops->name);
	}
	if (replacement && is_unread)
		report(caveats, "another allocator or a sanitizer, linked in", replacement);
	else if (!server && hc_caveats_reliable(caveats))
		hc_caveats_gap(caveats,
			       "no state of glibc's malloc is in the core: the program uses "
			       "another allocator (musl's, Go's, or one linked in), the dump left "
			       "libc's data out, or this is glibc 2.12 before its first malloc; "
			       "use glibc's malloc, with 0x33 in /proc/PID/coredump_filter");
}
