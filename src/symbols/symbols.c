// Symbol tables, sorted on first use.
#include "symbols/module.h"

#include <heapcore/symbols/demangle.h>

#include <lzma.h>

enum {
	MOST_ENCLOSING = 8, // symbols to look back over, for one that spans smaller ones
	LARGEST_PACKED_SYMBOLS = 256 << 20
};

const char *hc_binaries_demangled(struct hc_binaries *binaries, const char *symbol)
{
	HC_FREE char *name = hc_demangle(symbol);

	return hc_names_intern(&binaries->strings, name);
}

// Prefers `read` to `__libc_read` and `__GI___read`.
static uint8_t rank_alias(const char *name, const GElf_Sym *symbol)
{
	return 2 * HC_MIN(strspn(name, "_"), 3) + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static bool add_section(struct hc_module_files *files, Elf *elf, const char *section_name)
{
	Elf_Scn *section = hc_elf_section(elf, section_name);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		unsigned type = GELF_ST_TYPE(symbol.st_info);
		if (!symbol.st_size || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
		    type == STT_SECTION || type == STT_FILE)
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!name || !*name)
			continue;
		hc_symbol_table *table = type == STT_TLS ? &files->tls_symbols : &files->symbols;
		HC_PUSH(table, {.range = {symbol.st_value, symbol.st_value + symbol.st_size},
				.name = name,
				.rank = rank_alias(name, &symbol)});
	}
	return true;
}

// Fedora and its kin keep the functions' symbols as an xz stream inside the stripped file.
static Elf *unpack_symbols(struct hc_module_files *files)
{
	Elf_Scn *section = hc_elf_section(files->binary.elf, ".gnu_debugdata");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return NULL;
	for (size_t room = 8 * data->d_size + 1; room <= LARGEST_PACKED_SYMBOLS; room *= 4) {
		HC_FREE uint8_t *image = hc_alloc(room, 1);
		uint64_t memory_limit = LARGEST_PACKED_SYMBOLS;
		size_t read = 0, size = 0;
		lzma_ret result =
			lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &read,
						  data->d_size, image, &size, room);
		if (result == LZMA_OK)
			hc_elf_file_adopt(&files->packed_symbols, HC_TAKE(image), size);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return files->packed_symbols.elf;
}

// The best of several aliases comes last, where a search lands.
static int compare_symbols(const void *left, const void *right)
{
	const struct hc_symbol_entry *a = left, *b = right;

	if (a->range.start != b->range.start)
		return HC_COMPARE(a->range.start, b->range.start);
	if (a->rank != b->rank)
		return HC_COMPARE(b->rank, a->rank);
	size_t a_length = strlen(a->name), b_length = strlen(b->name);
	return a_length != b_length ? HC_COMPARE(b_length, a_length) : strcmp(b->name, a->name);
}

void hc_files_load_symbols(struct hc_binaries *binaries, struct hc_module_files *files)
{
	if (files->tried.symbols)
		return;
	files->tried.symbols = true;

	Elf *binary = hc_files_binary(binaries, files);
	files->has_full_symbols = add_section(files, binary, ".symtab") ||
				  add_section(files, hc_files_debug(binaries, files), ".symtab");
	if (!files->has_full_symbols) {
		add_section(files, binary, ".dynsym");
		add_section(files, unpack_symbols(files), ".symtab");
	}
	HC_SORT(&files->symbols, compare_symbols);
	HC_SORT(&files->tls_symbols, compare_symbols);
}

static bool look_up(struct hc_binaries *binaries, hc_symbol_table *table, uint64_t base,
		    uint64_t address, struct hc_symbol *out)
{
	size_t after = HC_COUNT_UP_TO(table, address - base);

	for (size_t back = 1; back <= HC_MIN(after, MOST_ENCLOSING); back++) {
		struct hc_symbol_entry *entry = &table->items[after - back];
		if (!hc_range_has(entry->range, address - base))
			continue;
		if (!entry->demangled)
			entry->demangled = hc_binaries_demangled(binaries, entry->name);
		*out = (struct hc_symbol){entry->demangled,
					  {base + entry->range.start, base + entry->range.end},
					  entry->name};
		return true;
	}
	return false;
}

bool hc_binaries_symbol(struct hc_binaries *binaries, uint64_t address, struct hc_symbol *out)
{
	struct hc_module_files *files =
		hc_files_of(binaries, hc_core_module(binaries->core, address));

	if (!files)
		return false;
	hc_files_load_symbols(binaries, files);
	return look_up(binaries, &files->symbols, files->bias, address, out);
}

bool hc_binaries_tls_symbol(struct hc_binaries *binaries, uint64_t thread_pointer, uint64_t address,
			    struct hc_symbol *out)
{
	HC_EACH(module, &binaries->core->modules) {
		uint64_t base = hc_binaries_tls_base(binaries, module, thread_pointer);
		if (!base || address < base ||
		    (module->has_headers && address - base >= module->tls_size))
			continue;
		struct hc_module_files *files = hc_files_of(binaries, module);
		hc_files_load_symbols(binaries, files);
		if (look_up(binaries, &files->tls_symbols, base, address, out))
			return true;
	}
	return false;
}
