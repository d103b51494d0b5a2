// How a module refers to others, apart from its imports.
#include "code/image.h"

#include <ctype.h>
#include <string.h>

enum {
	SHORTEST_NAME = 4
};

const char *hc_code_libraries(Elf *elf, hc_strs *needed)
{
	const char *own = NULL, *name;
	GElf_Shdr header;
	GElf_Dyn entry;

	for (Elf_Scn *section = NULL; hc_image_next_section(elf, &section, &header, &name);) {
		Elf_Data *data = header.sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
			if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME)
				continue;
			name = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
			if (entry.d_tag == DT_SONAME)
				own = name;
			else if (name)
				HC_PUSH(needed, name);
		}
	}
	return own;
}

static void add_identifiers(const char *bytes, size_t size, hc_u64s *names)
{
	size_t start = 0;

	for (size_t at = 0; at < size; at++) {
		if (isalnum((unsigned char)bytes[at]) || bytes[at] == '_')
			continue;
		if (!bytes[at] && at - start >= SHORTEST_NAME && (!start || !bytes[start - 1]))
			HC_PUSH(names, hc_hash_text(bytes + start));
		start = at + 1;
	}
}

void hc_code_names_for_dlsym(Elf *elf, const struct hc_module_code *code, hc_u64s *names)
{
	uint64_t dlsym = hc_hash_text("dlsym");
	bool is_imported = false;
	GElf_Shdr header;
	const char *name;

	HC_EACH(import, &code->imports)
		is_imported |= *import == dlsym;
	for (Elf_Scn *section = NULL;
	     is_imported && hc_image_next_section(elf, &section, &header, &name);) {
		Elf_Data *data = strcmp(name, ".rodata") ? NULL : elf_rawdata(section, NULL);
		if (data && data->d_buf)
			add_identifiers(data->d_buf, data->d_size, names);
	}
}
