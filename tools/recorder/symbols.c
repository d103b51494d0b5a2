// SPDX-License-Identifier: MIT
#include "symbols.h"

#include <string.h>
#include <sys/auxv.h>

enum {
	NOT_THE_DEFAULT_VERSION = 0x8000
};

static uintptr_t distance(uintptr_t one, uintptr_t other)
{
	return one > other ? one - other : other - one;
}

// The loader adds the base to most libraries' entries, but not to the vDSO's nor on all processors.
static uintptr_t table_address(const struct link_map *map, uintptr_t value)
{
	uintptr_t near = (uintptr_t)map->l_ld, moved = value + map->l_addr;

	return distance(moved, near) < distance(value, near) ? moved : value;
}

struct hcr_library hcr_library_read(const struct link_map *map)
{
	struct hcr_library library = {.base = map->l_addr};

	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		uintptr_t address = table_address(map, entry->d_un.d_ptr);
		if (entry->d_tag == DT_SYMTAB)
			library.symbols = HCR_AT(ElfW(Sym), address);
		else if (entry->d_tag == DT_STRTAB)
			library.names = HCR_AT(const char, address);
		else if (entry->d_tag == DT_GNU_HASH)
			library.hash_table = HCR_AT(const uint32_t, address);
		else if (entry->d_tag == DT_HASH)
			library.old_hash_table = HCR_AT(const uint32_t, address);
		else if (entry->d_tag == DT_VERSYM)
			library.versions = HCR_AT(const uint16_t, address);
		else if (entry->d_tag == DT_RELA || entry->d_tag == DT_REL)
			library.relocations = address;
	}
	return library;
}

static bool is_wanted(const struct hcr_library *library, uint32_t index, const char *name,
		      const ElfW(Sym) * previous)
{
	const ElfW(Sym) *symbol = &library->symbols[index];

	return (!previous || symbol > previous) && symbol->st_shndx != SHN_UNDEF &&
	       strcmp(library->names + symbol->st_name, name) == 0;
}

// 0 for none, here and below.
static uint32_t index_by_hash(const struct hcr_library *library, const char *name,
			      const ElfW(Sym) * previous)
{
	const uint32_t *table = library->hash_table;
	uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2];
	const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / sizeof(*table));
	const uint32_t *chains = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
		if (is_wanted(library, i, name, previous))
			return i;
		if (chains[i - first_hashed] & 1) // the last of its bucket
			break;
	}
	return 0;
}

// Few libraries have only the old table, so it serves just to count the symbols.
static uint32_t index_by_search(const struct hcr_library *library, const char *name,
				const ElfW(Sym) * previous)
{
	for (uint32_t i = 1; library->old_hash_table && i < library->old_hash_table[1]; i++)
		if (is_wanted(library, i, name, previous))
			return i;
	return 0;
}

ElfW(Sym) * hcr_library_symbol(const struct hcr_library *library, const char *name,
			       const ElfW(Sym) * previous)
{
	if (!library->symbols || !library->names)
		return NULL;
	uint32_t index = library->hash_table ? index_by_hash(library, name, previous)
					     : index_by_search(library, name, previous);

	return index ? &library->symbols[index] : NULL;
}

static void *address_of(const struct hcr_library *library, const ElfW(Sym) * symbol)
{
	uintptr_t address = library->base + symbol->st_value;

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return ELF64_ST_TYPE(symbol->st_info) == STT_TLS ? NULL : HCR_AT(void, address);
}

// Up to `end`, which may be NULL.
static void *find_among(const struct link_map *map, const struct link_map *end, const char *name)
{
	for (; map != end; map = map->l_next) {
		struct hcr_library library = hcr_library_read(map);
		for (const ElfW(Sym) *symbol = NULL;
		     (symbol = hcr_library_symbol(&library, name, symbol));)
			if (!library.versions ||
			    !(library.versions[symbol - library.symbols] & NOT_THE_DEFAULT_VERSION))
				return address_of(&library, symbol);
	}
	return NULL;
}

void *hcr_symbol_first(const char *name)
{
	return find_among(_r_debug.r_map, NULL, name);
}

void *hcr_symbol_next(const char *name)
{
	const struct link_map *own = _r_debug.r_map;

	while (own && !hcr_is_own_code((uintptr_t)own->l_ld))
		own = own->l_next;
	void *found = own ? find_among(own->l_next, NULL, name) : NULL;

	return found ? found : find_among(_r_debug.r_map, own, name);
}
