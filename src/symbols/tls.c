// Where each module's thread-locals lie. The ABI fixes the place of the executable's. A library
// reaches its own through words that the loader fills in, so its relocations say where to read
// the answer, and no private structure of the loader need be known.
#include "symbols/module.h"

enum {
	FARTHEST_STATIC_TLS = 1 << 26
};

struct tls_relocations {
	uint16_t machine;
	uint32_t module_number, offset, descriptor;
};

static const struct tls_relocations machines[] = {
	{EM_X86_64, R_X86_64_DTPMOD64, R_X86_64_TPOFF64, R_X86_64_TLSDESC},
	{EM_386, R_386_TLS_DTPMOD32, R_386_TLS_TPOFF, R_386_TLS_DESC},
	{EM_AARCH64, R_AARCH64_TLS_DTPMOD, R_AARCH64_TLS_TPREL, R_AARCH64_TLSDESC},
};

static uint64_t signed_word(const struct hc_mem *mem, uint64_t address)
{
	uint64_t value = hc_mem_peek(mem, address);

	return mem->word == 4 ? (uint64_t)(int32_t)value : value;
}

// `within` is the offset in the module's block of the variable that the relocation is for.
static struct hc_tls_rule read_rule(const struct hc_mem *mem, const struct tls_relocations *kinds,
				    uint32_t kind, uint64_t address, uint64_t within)
{
	if (kind == kinds->module_number)
		return (struct hc_tls_rule){.slot = hc_mem_peek(mem, address)};
	uint64_t value = signed_word(mem, kind == kinds->offset ? address : address + mem->word);
	if (value + FARTHEST_STATIC_TLS < 2 * (uint64_t)FARTHEST_STATIC_TLS)
		return (struct hc_tls_rule){.is_fixed = value != 0, .offset = value - within};
	return (struct hc_tls_rule){
		.slot = hc_mem_peek(mem, hc_mem_peek(mem, address + mem->word))};
}

// A variable that is the module's only one has no neighbour to be mistaken for.
static bool tells_own_place(struct hc_binaries *binaries, const struct hc_module_files *files,
			    Elf_Scn *names, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	const char *name = gelf_getshdr(names, &header)
				   ? elf_strptr(files->binary.elf, header.sh_link, symbol->st_name)
				   : NULL;

	return symbol->st_shndx != SHN_UNDEF && name &&
	       (symbol->st_size == files->module->tls_size ||
		!hc_files_may_lose_thread_local(binaries, files, name));
}

static void search_relocations(struct hc_binaries *binaries, const struct tls_relocations *kinds,
			       struct hc_module_files *files, const char *section_name)
{
	const struct hc_mem *mem = &binaries->core->mem;
	Elf *elf = files->binary.elf;
	Elf_Scn *section = hc_elf_section(elf, section_name),
		*names = hc_elf_section(elf, ".dynsym");
	Elf_Data *data = section && names ? elf_getdata(section, NULL) : NULL;
	GElf_Rela entry;
	GElf_Sym symbol;
	bool is_writable;

	for (int i = 0;
	     data && !files->tls.is_fixed && !files->tls.slot && hc_elf_relocation(data, i, &entry);
	     i++) {
		uint32_t kind = GELF_R_TYPE(entry.r_info), index = GELF_R_SYM(entry.r_info);
		if ((kind != kinds->module_number && kind != kinds->offset &&
		     kind != kinds->descriptor) ||
		    !gelf_getsym(elf_getdata(names, NULL), (int)index, &symbol) ||
		    (index && !tells_own_place(binaries, files, names, &symbol)))
			continue;
		uint64_t addend_at = entry.r_offset + (kind == kinds->descriptor ? mem->word : 0);
		struct hc_bytes addend = hc_elf_bytes_at(elf, addend_at, &is_writable);
		if (data->d_type == ELF_T_REL && addend.size >= mem->word)
			entry.r_addend = (int64_t)hc_load(addend.data, mem->word);
		files->tls = read_rule(mem, kinds, kind, files->bias + entry.r_offset,
				       symbol.st_value + entry.r_addend);
	}
}

static void find_rule(struct hc_binaries *binaries, struct hc_module_files *files)
{
	static const char *const sections[] = {".rela.dyn", ".rela.plt", ".rel.dyn", ".rel.plt"};
	const struct hc_arch *arch = binaries->core->arch;
	const struct hc_module *module = files->module;
	GElf_Phdr tls = {.p_memsz = module->tls_size, .p_align = module->tls_align};

	if (module->has_headers && !module->tls_size)
		return;
	Elf *elf = hc_files_binary(binaries, files);
	if ((elf || !module->has_headers) && !hc_elf_find_segment(elf, PT_TLS, &tls))
		return;
	if (module->is_executable) {
		uint64_t alignment = HC_MAX(tls.p_align, 1), lead = tls.p_vaddr & (alignment - 1);
		files->tls.is_fixed = true;
		files->tls.offset = arch->control_block.below_pointer
					    ? hc_align_up(2 * arch->word - lead, alignment) + lead
					    : lead - hc_align_up(tls.p_memsz + lead, alignment);
		return;
	}
	for (size_t i = 0; i < HC_LENGTH(machines); i++)
		for (size_t j = 0; machines[i].machine == arch->machine && j < HC_LENGTH(sections);
		     j++)
			search_relocations(binaries, &machines[i], files, sections[j]);
}

uint64_t hc_binaries_tls_base(struct hc_binaries *binaries, const struct hc_module *module,
			      uint64_t thread_pointer)
{
	struct hc_module_files *files = hc_files_of(binaries, module);
	const struct hc_mem *mem = &binaries->core->mem;

	if (!files->tried.tls)
		find_rule(binaries, files);
	files->tried.tls = true;
	if (!thread_pointer || (!files->tls.is_fixed && !files->tls.slot))
		return 0;
	if (files->tls.is_fixed)
		return thread_pointer + files->tls.offset;

	// The table has two words an entry, its length in entry -1, and -1 for a block not yet
	// made.
	bool comes_first = binaries->core->arch->control_block.below_pointer;
	uint64_t table = hc_mem_peek(mem, thread_pointer + (comes_first ? 0 : mem->word));
	if (files->tls.slot > hc_mem_peek(mem, table - 2 * mem->word))
		return 0;
	uint64_t block = hc_mem_peek(mem, table + files->tls.slot * 2 * mem->word);
	return hc_mem_segment(mem, block) ? block : 0;
}
