// Which functions a module takes from others.
#include "symbols/module.h"

static bool imports(Elf *elf, const char *function)
{
	Elf_Scn *section = hc_elf_section(elf, ".dynsym");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = symbol.st_shndx == SHN_UNDEF
					   ? elf_strptr(elf, header.sh_link, symbol.st_name)
					   : NULL;
		if (name && !strcmp(name, function))
			return true;
	}
	return false;
}

const struct hc_module *hc_binaries_find_importer(struct hc_binaries *binaries,
						  const char *function)
{
	HC_EACH(module, &binaries->core->modules)
		if (imports(hc_files_binary(binaries, hc_files_of(binaries, module)), function))
			return module;
	return NULL;
}
