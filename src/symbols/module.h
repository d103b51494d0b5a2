// What the files of this folder share: each module's files, and what has been read from them.
#pragma once

#include <heapcore/symbols/debug.h>

#include <gelf.h>

// All zeros is no file.
struct hc_elf_file {
	Elf *elf;
	int fd;	     // -1 where none is kept
	void *image; // of one in memory
	char *path;
};

struct hc_symbol_entry {
	struct hc_range range;
	const char *name, *demangled; // the second is NULL until needed
	uint8_t rank;		      // among aliases, the lowest is shown
};
typedef HC_VEC(struct hc_symbol_entry) hc_symbol_table;

// The code of a unit or a function.
struct hc_code {
	struct hc_range range;
	Dwarf_Die die;
};
typedef HC_VEC(struct hc_code) hc_code_table;

// How to find a module's thread-locals.
struct hc_tls_rule {
	bool is_fixed;
	uint64_t offset; // from the thread pointer, if fixed
	uint64_t slot;	 // otherwise in the thread's table of blocks; 0 where unknown
};

struct hc_module_files {
	const struct hc_module *module;
	uint64_t bias;
	struct hc_elf_file binary, debug, shared_debug, packed_symbols;
	Dwarf *dwarf, *shared_dwarf;
	Dwarf_CFI *eh_frame;
	hc_symbol_table symbols, tls_symbols;
	bool has_full_symbols;
	hc_code_table units;
	struct hc_tls_rule tls;
	struct {
		bool binary, debug, dwarf, eh_frame, symbols, units, tls;
	} tried;
};

struct hc_thread_trace {
	hc_calls calls;
	hc_frames frames;
};

struct hc_debuginfod;

// A library that the process has unloaded. Another may lie at its addresses by now, so it gets a
// view of the core in which it is the only module, and no memory is present.
struct hc_unloaded_view {
	struct hc_unloaded_view *next;
	struct hc_core core;
	struct hc_module module;
	struct hc_binaries *binaries;
};

struct hc_binaries {
	const struct hc_core *core;
	const struct hc_binary_options *options;
	struct hc_caveats *caveats;
	struct hc_module_files *modules; // as in the core, and so are the next
	struct hc_thread_trace *threads;
	struct hc_debuginfod *debuginfod;
	HC_VEC(hc_code_table) functions;
	struct hc_map functions_by_unit; // to an index above, plus one
	struct hc_names strings;
	unsigned complaints;
	struct hc_unloaded_view *unloaded;
};

static inline struct hc_module_files *hc_files_of(struct hc_binaries *binaries,
						  const struct hc_module *module)
{
	return module ? &binaries->modules[module - binaries->core->modules.items] : NULL;
}

// elf_file.c. Opening takes over the descriptor or image; it fails for what is not ELF.
bool hc_elf_file_open(struct hc_elf_file *file, int fd, const char *path);
bool hc_elf_file_adopt(struct hc_elf_file *file, void *image, size_t size);
void hc_elf_file_close(struct hc_elf_file *file);
// The next four accept NULL. Sections without contents do not count.
Elf_Scn *hc_elf_section(Elf *elf, const char *name);
bool hc_elf_segment(Elf *elf, size_t index, GElf_Phdr *out);
bool hc_elf_find_segment(Elf *elf, uint32_t type, GElf_Phdr *out);
// The file's bytes from an unbiased address to the end of its segment.
struct hc_bytes hc_elf_bytes_at(Elf *elf, uint64_t address, bool *is_writable);
struct hc_bytes hc_elf_build_id(Elf *elf);

// match.c. Each gives NULL for a match, or else the difference as a phrase to free().
char *hc_match_build_id(Elf *elf, struct hc_bytes wanted);
char *hc_match_module(const struct hc_core *core, const struct hc_module *module, Elf *elf);
uint64_t hc_match_bias(const struct hc_core *core, const struct hc_module *module, Elf *elf);
char *hc_build_id_text(struct hc_bytes id);

// search.c. Each looks on first use, and gives NULL where there is none.
Elf *hc_files_binary(struct hc_binaries *binaries, struct hc_module_files *files);
Elf *hc_files_debug(struct hc_binaries *binaries, struct hc_module_files *files);
Dwarf *hc_files_dwarf(struct hc_binaries *binaries, struct hc_module_files *files);

// sysroot.c: the path with its links followed as if `root` were "/". NULL for a loop.
char *hc_sysroot_resolve(const char *root, const char *path);

// debuginfod.c
struct hc_error *hc_debuginfod_create(struct hc_debuginfod **out);
void hc_debuginfod_destroy(struct hc_debuginfod *client);
// The path of the downloaded file, to free(), or NULL.
char *hc_debuginfod_fetch(struct hc_debuginfod *client, struct hc_bytes id, bool debug_file);

// interposition.c
bool hc_elf_relocation(Elf_Data *data, int index, GElf_Rela *out);
// True where another module defines it too, so that the module's references may lead there.
bool hc_files_may_lose_thread_local(struct hc_binaries *binaries,
				    const struct hc_module_files *files, const char *name);

// symbols.c
void hc_files_load_symbols(struct hc_binaries *binaries, struct hc_module_files *files);
const char *hc_binaries_demangled(struct hc_binaries *binaries, const char *symbol);
