#include "capture/recording/entry_points.h"

#include "../../../tools/recorder/format.h"

#include <heapcore/util/text.h>

#include <string.h>

// In the order of their shapes. A name that ends in '*' stands for all that begin so.
static const struct known_function {
	const char *name;
	enum hcr_shape shape;
	enum hcr_function function;
} known[] = {
	{"free", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"cfree", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"free_sized", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"free_aligned_sized", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"dallocx", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"sdallocx", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"_ZdlPv*", HCR_FREES_A, HCR_UNKNOWN_FUNCTION}, // operator delete
	{"_ZdaPv*", HCR_FREES_A, HCR_UNKNOWN_FUNCTION},
	{"realloc", HCR_RESIZES_A_TO_B, HCR_REALLOC},
	{"reallocf", HCR_RESIZES_A_TO_B, HCR_REALLOC},
	{"rallocx", HCR_RESIZES_A_TO_B, HCR_REALLOC},
	{"reallocarray", HCR_RESIZES_A_TO_B_TIMES_C, HCR_REALLOC},
	{"malloc", HCR_GIVES_A_BYTES, HCR_MALLOC},
	{"mallocx", HCR_GIVES_A_BYTES, HCR_MALLOC},
	{"valloc", HCR_GIVES_A_BYTES, HCR_VALLOC},
	{"pvalloc", HCR_GIVES_A_BYTES, HCR_PVALLOC},
	{"_Znwm*", HCR_GIVES_A_BYTES, HCR_UNKNOWN_FUNCTION}, // operator new
	{"_Znam*", HCR_GIVES_A_BYTES, HCR_UNKNOWN_FUNCTION},
	{"memalign", HCR_GIVES_B_BYTES, HCR_MEMALIGN},
	{"aligned_alloc", HCR_GIVES_B_BYTES, HCR_ALIGNED_ALLOC},
	{"calloc", HCR_GIVES_A_TIMES_B_BYTES, HCR_CALLOC},
	{"posix_memalign", HCR_STORES_C_BYTES_AT_A, HCR_POSIX_MEMALIGN},
};

bool hc_is_part_of_libc(const char *file)
{
	static const char *const parts[] = {"libpthread.so", "libpthread-2.", "libdl.so",
					    "libdl-2."};

	for (size_t i = 0; i < HC_LENGTH(parts); i++)
		if (hc_starts_with(hc_base_name(file), parts[i]))
			return true;
	return false;
}

static bool has_entry_at(const hc_entry_points *list, uint64_t address)
{
	HC_EACH(entry, list)
		if (entry->code.start == address)
			return true;
	return false;
}

static bool matches(const char *name, const char *pattern)
{
	size_t length = strcspn(pattern, "*");

	return !strncmp(name, pattern, length) && (pattern[length] || !name[length]);
}

static void add_matches(const struct hc_loaded_library *library, struct known_function function,
			hc_entry_points *out)
{
	HC_EACH(symbol, &library->symbols) {
		const char *name = hc_loaded_symbol_name(library, symbol);
		uint64_t start = library->base + symbol->st_value;
		if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    matches(name, function.name) && !has_entry_at(out, start))
			HC_PUSH(out, {name,
				      {start, start + symbol->st_size},
				      function.shape,
				      function.function});
	}
}

static bool may_free(const char *name)
{
	static const char *const words[] = {"free",   "realloc", "recalloc", "rezalloc",
					    "delete", "destroy", "dalloc",   "ralloc"};

	for (size_t i = 0; i < HC_LENGTH(words); i++)
		if (strstr(name, words[i]))
			return true;
	return false;
}

// Such as mi_heap_destroy. Whatever has the address of a hooked function is just its other name.
static const char *unseen_way_to_free(const hc_loaded_libraries *libraries,
				      const struct hc_loaded_library *allocator,
				      const hc_entry_points *hooked)
{
	HC_EACH(library, libraries) {
		HC_EACH(symbol, &library->symbols) {
			const char *name = hc_loaded_symbol_name(library, symbol);
			if (symbol->st_shndx != SHN_UNDEF || !may_free(name))
				continue;
			const Elf64_Sym *definition = hc_loaded_symbol(allocator, name);
			if (definition && ELF64_ST_TYPE(definition->st_info) != STT_OBJECT &&
			    !has_entry_at(hooked, allocator->base + definition->st_value))
				return name;
		}
	}
	return NULL;
}

static struct hc_error *check_other_allocator(const hc_loaded_libraries *libraries,
					      const struct hc_loaded_library *allocator,
					      const hc_entry_points *hooked)
{
	const char *file = hc_base_name(allocator->file);

	if (allocator == libraries->items)
		return hc_error_new("its malloc is part of the program itself, so heapcore cannot "
				    "tell when a thread is outside of it");
	if (!hc_loaded_symbol(allocator, "mallocx") && !hc_loaded_symbol(allocator, "tc_malloc") &&
	    !hc_loaded_symbol(allocator, "mi_malloc"))
		return hc_error_new("its malloc is that of %s, and the recorder attaches only to "
				    "glibc's, jemalloc, gperftools' tcmalloc and mimalloc",
				    file);
	const char *unseen = unseen_way_to_free(libraries, allocator, hooked);
	return unseen ? hc_error_new("it uses %s of %s, which frees blocks in a way that the "
				     "recorder cannot follow",
				     unseen, file)
		      : NULL;
}

struct hc_error *hc_entry_points_find(const hc_loaded_libraries *libraries,
				      const struct hc_loaded_library *libc,
				      const struct hc_loaded_library *allocator,
				      hc_entry_points *out)
{
	for (size_t i = 0; i < HC_LENGTH(known); i++)
		add_matches(allocator, known[i], out);
	struct hc_error *error =
		allocator == libc ? NULL : check_other_allocator(libraries, allocator, out);
	HC_EACH(library, libraries)
		if (library == libc || hc_is_part_of_libc(library->file))
			add_matches(library, (struct known_function){"dlclose", HCR_UNLOADS, 0},
				    out);
	add_matches(libc, (struct known_function){"prctl", HCR_IS_PRCTL, 0}, out);
	add_matches(libc, (struct known_function){"syscall", HCR_IS_SYSCALL, 0}, out);
	if (!error && out->count > HCR_MOST_HOOKS)
		return hc_error_new("its allocator has more than %d functions to follow",
				    HCR_MOST_HOOKS);
	return error;
}
