#include "capture/recording/libraries.h"

#include <string.h>

enum {
	MOST_LIBRARIES = 1 << 14,
	MOST_DYNAMIC_ENTRIES = 1 << 12,
	MOST_SYMBOLS = 1 << 22,
	MOST_NAME_BYTES = 1 << 28,
};

// The public beginnings of glibc's `struct r_debug` and `struct link_map`.
struct loader_list {
	uint64_t version, first, breakpoint;
	uint32_t state; // 0 for consistent
};
struct loader_link {
	uint64_t base, name, dynamic, next;
};

struct symbol_tables {
	uint64_t symbols, names, names_size, hash, gnu_hash;
};

static bool read_tables(const struct hc_reader *reader, uint64_t base, uint64_t dynamic,
			struct symbol_tables *out)
{
	Elf64_Dyn entry;

	for (size_t i = 0;
	     i < MOST_DYNAMIC_ENTRIES &&
	     hc_reader_read(reader, dynamic + i * sizeof(entry), &entry, sizeof(entry));
	     i++) {
		// The loader adds the base to the entries of all but the vDSO.
		uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < base ? base : 0);
		if (entry.d_tag == DT_NULL)
			return out->symbols && out->names;
		if (entry.d_tag == DT_SYMTAB)
			out->symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			out->names = address;
		else if (entry.d_tag == DT_STRSZ)
			out->names_size = entry.d_un.d_val;
		else if (entry.d_tag == DT_HASH)
			out->hash = address;
		else if (entry.d_tag == DT_GNU_HASH)
			out->gnu_hash = address;
	}
	return false;
}

// The last symbol ends the chain that starts last.
static size_t count_by_gnu_hash(const struct hc_reader *reader, uint64_t table)
{
	struct {
		uint32_t buckets, first_hashed, bloom_words, bloom_shift;
	} header;
	uint32_t last = 0, hash = 0;

	if (!hc_reader_read(reader, table, &header, sizeof(header)) ||
	    header.buckets > MOST_SYMBOLS)
		return 0;
	HC_FREE uint32_t *buckets = hc_alloc(header.buckets + 1, sizeof(*buckets));
	uint64_t buckets_at = table + sizeof(header) + 8ULL * header.bloom_words;
	uint64_t chains_at = buckets_at + 4ULL * header.buckets;
	if (!hc_reader_read(reader, buckets_at, buckets, chains_at - buckets_at))
		return 0;
	for (size_t i = 0; i < header.buckets; i++)
		last = HC_MAX(last, buckets[i]);
	if (last < header.first_hashed)
		return header.first_hashed;
	while (!(hash & 1) && last < MOST_SYMBOLS &&
	       hc_reader_read(reader, chains_at + 4ULL * (last - header.first_hashed), &hash, 4))
		last++;
	return last;
}

static bool read_library(const struct hc_reader *reader, const hc_areas *areas, uint64_t base,
			 uint64_t dynamic, struct hc_loaded_library *out)
{
	const struct hc_area *area = HC_RANGE_FIND(areas, dynamic);
	struct symbol_tables tables = {0};
	uint32_t count = 0;

	*out = (struct hc_loaded_library){.file = area ? area->name : "", .base = base};
	if (!area || !read_tables(reader, base, dynamic, &tables))
		return false;
	if (tables.gnu_hash)
		count = count_by_gnu_hash(reader, tables.gnu_hash);
	else if (!hc_reader_read(reader, tables.hash + 4, &count, sizeof(count)))
		return false;
	if (count > MOST_SYMBOLS || tables.names_size > MOST_NAME_BYTES)
		return false;
	out->symbols.items = hc_alloc(count + 1, sizeof(Elf64_Sym));
	out->symbols.count = count;
	out->names = hc_alloc(tables.names_size + 1, 1);
	out->names_size = tables.names_size;
	return hc_reader_read(reader, tables.symbols, out->symbols.items,
			      count * sizeof(Elf64_Sym)) &&
	       hc_reader_read(reader, tables.names, out->names, out->names_size);
}

bool hc_loaded_library_at(const struct hc_reader *reader, const hc_areas *areas, uint64_t header,
			  struct hc_loaded_library *out)
{
	uint64_t base = header;
	Elf64_Ehdr file;
	Elf64_Phdr segment;

	*out = (struct hc_loaded_library){0};
	if (!hc_reader_read(reader, header, &file, sizeof(file)) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	for (size_t i = 0;
	     i < file.e_phnum && hc_reader_read(reader, header + file.e_phoff + i * sizeof(segment),
						&segment, sizeof(segment));
	     i++) {
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			base = header - segment.p_vaddr;
		if (segment.p_type == PT_DYNAMIC)
			return read_library(reader, areas, base, base + segment.p_vaddr, out);
	}
	return false;
}

void hc_loaded_library_deinit(struct hc_loaded_library *library)
{
	free(library->symbols.items);
	free(library->names);
}

bool hc_loaded_libraries_are_settled(const struct hc_reader *reader, uint64_t list)
{
	struct loader_list head;

	return hc_reader_read(reader, list, &head, sizeof(head)) && head.first && !head.state;
}

bool hc_loaded_libraries_read(const struct hc_reader *reader, const hc_areas *areas, uint64_t list,
			      hc_loaded_libraries *out)
{
	struct loader_list head;
	struct loader_link link;

	if (!hc_reader_read(reader, list, &head, sizeof(head)))
		return false;
	for (uint64_t at = head.first; at; at = link.next) {
		if (out->count == MOST_LIBRARIES ||
		    !hc_reader_read(reader, at, &link, sizeof(link)))
			return false;
		HC_PUSH(out, {0});
		if (!read_library(reader, areas, link.base, link.dynamic, &HC_LAST(out)))
			return false;
	}
	return hc_loaded_libraries_are_settled(reader, list);
}

void hc_loaded_libraries_deinit(hc_loaded_libraries *libraries)
{
	HC_EACH(library, libraries)
		hc_loaded_library_deinit(library);
	free(libraries->items);
}

const char *hc_loaded_symbol_name(const struct hc_loaded_library *library, const Elf64_Sym *symbol)
{
	return symbol->st_name < library->names_size ? library->names + symbol->st_name : "";
}

const Elf64_Sym *hc_loaded_symbol(const struct hc_loaded_library *library, const char *name)
{
	if (!library)
		return NULL;
	HC_EACH(symbol, &library->symbols)
		if (symbol->st_shndx != SHN_UNDEF &&
		    !strcmp(hc_loaded_symbol_name(library, symbol), name))
			return symbol;
	return NULL;
}

struct hc_range hc_loaded_range(const struct hc_loaded_library *library, const char *name)
{
	const Elf64_Sym *symbol = hc_loaded_symbol(library, name);
	uint64_t start = symbol ? library->base + symbol->st_value : 0;

	return (struct hc_range){start, symbol ? start + symbol->st_size : 0};
}

const struct hc_loaded_library *hc_loaded_definer(const hc_loaded_libraries *libraries,
						  const char *name)
{
	HC_EACH(library, libraries)
		if (hc_loaded_symbol(library, name))
			return library;
	return NULL;
}
