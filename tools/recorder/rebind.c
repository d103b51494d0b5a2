// SPDX-License-Identifier: MIT
// A library that is opened with RTLD_DEEPBIND, and dlsym() on a library's handle, find malloc and
// free in the C library without passing the recorder. A block that is freed and allocated again
// that way leaves no trace in the heap, and would keep its old stack. So the C library's symbol
// table, in this process's private copy, is made to lead to the wrappers too. No code is changed.
#include "system.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct library {
	uintptr_t base;
	ElfW(Sym) * symbols;
	const char *names;
	const uint32_t *hash_table;
	uintptr_t relocations; // linkers put these behind the symbols, and before any code
};

static struct library read_library(const struct link_map *map)
{
	struct library library = {.base = map->l_addr};

	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		// The loader adds the base on most processors.
		uintptr_t address = entry->d_un.d_ptr;
		address += address < library.base ? library.base : 0;
		if (entry->d_tag == DT_SYMTAB)
			library.symbols = HCR_AT(ElfW(Sym), address);
		else if (entry->d_tag == DT_STRTAB)
			library.names = HCR_AT(const char, address);
		else if (entry->d_tag == DT_GNU_HASH)
			library.hash_table = HCR_AT(const uint32_t, address);
		else if (entry->d_tag == DT_RELA || entry->d_tag == DT_REL)
			library.relocations = address;
	}
	return library;
}

// The next symbol with this name after `previous`, or the first; a name has one for each version.
static ElfW(Sym) *
	find_symbol(const struct library *library, const char *name, const ElfW(Sym) * previous)
{
	const uint32_t *table = library->hash_table;
	uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2];
	const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / sizeof(*table));
	const uint32_t *chains = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t i = buckets[hash % bucket_count]; i; i++) {
		ElfW(Sym) *symbol = &library->symbols[i];
		if ((!previous || symbol > previous) &&
		    strcmp(library->names + symbol->st_name, name) == 0)
			return symbol;
		if (chains[i - first_hashed] & 1) // the last of its bucket
			break;
	}
	return NULL;
}

static bool find_libc(struct library *out)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const char *slash = strrchr(map->l_name, '/');
		if (strncmp(slash ? slash + 1 : map->l_name, "libc.so.", strlen("libc.so.")) != 0)
			continue;
		*out = read_library(map);
		return out->symbols && out->names && out->hash_table;
	}
	return false;
}

// Only symbols for the very function that the wrapper calls: nothing else may come between them.
static ElfW(Sym) * find_wrapped(const struct library *libc, const struct hcr_binding *binding,
				ElfW(Sym) * symbol)
{
	do
		symbol = find_symbol(libc, binding->name, symbol);
	while (symbol && libc->base + symbol->st_value != binding->wrapped);
	return symbol;
}

bool hcr_rebind(const struct hcr_binding *bindings, size_t count)
{
	uintptr_t page = getauxval(AT_PAGESZ), start = UINTPTR_MAX, end = 0;
	struct library libc;

	if (!find_libc(&libc))
		return false;
	for (const struct hcr_binding *binding = bindings; binding < bindings + count; binding++) {
		ElfW(Sym) *symbol = find_wrapped(&libc, binding, NULL);
		if (!symbol && binding->is_required)
			return false;
		for (; symbol; symbol = find_wrapped(&libc, binding, symbol)) {
			start = (uintptr_t)symbol < start ? (uintptr_t)symbol : start;
			end = (uintptr_t)(symbol + 1) > end ? (uintptr_t)(symbol + 1) : end;
		}
	}
	start = start / page * page;
	end = (end + page - 1) / page * page;
	// These pages cannot be made executable again under every security policy.
	if (start >= end || end > libc.relocations ||
	    !hcr_system_protect(start, end - start, PROT_READ | PROT_WRITE))
		return false;
	for (const struct hcr_binding *binding = bindings; binding < bindings + count; binding++)
		for (ElfW(Sym) *symbol = NULL; (symbol = find_wrapped(&libc, binding, symbol));)
			symbol->st_value = binding->wrapper - libc.base;
	hcr_system_protect(start, end - start, PROT_READ);
	return true;
}
