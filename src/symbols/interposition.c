// The loader binds a name that several modules define to one of the definitions.
#include "symbols/module.h"

#include <heapcore/symbols/copies.h>

static bool find_definition(Elf *elf, const char *name, GElf_Sym *out)
{
	Elf_Scn *section = hc_elf_section(elf, ".dynsym");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;

	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(data, i, out); i++) {
		if (out->st_shndx == SHN_UNDEF || GELF_ST_TYPE(out->st_info) == STT_FUNC)
			continue;
		const char *own = elf_strptr(elf, header.sh_link, out->st_name);
		if (own && !strcmp(own, name))
			return true;
	}
	return false;
}

bool hc_files_may_lose_thread_local(struct hc_binaries *binaries,
				    const struct hc_module_files *files, const char *name)
{
	GElf_Sym symbol;

	HC_EACH(module, &binaries->core->modules)
		if (module != files->module && (module->tls_size || !module->has_headers) &&
		    find_definition(hc_files_binary(binaries, hc_files_of(binaries, module)), name,
				    &symbol))
			return true;
	return false;
}

bool hc_elf_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){plain.r_offset, plain.r_info, 0};
	return true;
}

static uint32_t copy_relocation(uint16_t machine)
{
	_Static_assert(R_386_COPY == R_X86_64_COPY, "one number serves both");
	return machine == EM_AARCH64 ? R_AARCH64_COPY : R_X86_64_COPY;
}

hc_copied_variables hc_binaries_copied_variables(struct hc_binaries *binaries)
{
	struct hc_module_files *files = hc_files_of(binaries, hc_core_executable(binaries->core));
	Elf *elf = files ? hc_files_binary(binaries, files) : NULL;
	Elf_Scn *names = hc_elf_section(elf, ".dynsym");
	Elf_Scn *section = hc_elf_section(elf, ".rela.dyn") ?: hc_elf_section(elf, ".rel.dyn");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	hc_copied_variables copies = {0};
	GElf_Shdr header;
	GElf_Rela entry;
	GElf_Sym symbol;

	if (!files || !data || !names || !gelf_getshdr(names, &header))
		return copies;
	for (int i = 0; hc_elf_relocation(data, i, &entry); i++) {
		if (GELF_R_TYPE(entry.r_info) != copy_relocation(binaries->core->arch->machine) ||
		    !gelf_getsym(elf_getdata(names, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		uint64_t start = files->bias + entry.r_offset;
		if (name && start + symbol.st_size > start)
			HC_PUSH(&copies, {{start, start + symbol.st_size}, name});
	}
	return copies;
}

uint64_t hc_binaries_original(struct hc_binaries *binaries, const struct hc_copied_variable *copy)
{
	GElf_Sym symbol;

	HC_EACH(module, &binaries->core->modules) {
		struct hc_module_files *files = hc_files_of(binaries, module);
		if (!module->is_executable &&
		    find_definition(hc_files_binary(binaries, files), copy->symbol, &symbol) &&
		    symbol.st_size == hc_range_size(copy->range))
			return files->bias + symbol.st_value;
	}
	return 0;
}
