// Whether a file is the one that the process loaded. A build-id settles it. Without one, all that
// the core has kept of the file must agree with it: constants, the dynamic section, the entry.
#include "symbols/module.h"

#include <heapcore/util/text.h>

char *hc_build_id_text(struct hc_bytes id)
{
	struct hc_text text = {0};

	hc_text_add(&text, id.size ? "" : "none");
	for (size_t i = 0; i < HC_MIN(id.size, HC_MAX_BUILD_ID); i++)
		hc_text_printf(&text, "%02x", id.data[i]);
	return hc_text_take(&text);
}

char *hc_match_build_id(Elf *elf, struct hc_bytes wanted)
{
	struct hc_bytes own = hc_elf_build_id(elf);

	if (own.size == wanted.size && (!own.size || !memcmp(own.data, wanted.data, own.size)))
		return NULL;
	HC_FREE char *own_text = hc_build_id_text(own);
	HC_FREE char *wanted_text = hc_build_id_text(wanted);
	return hc_format("its build-id is %s, where the core needs %s", own_text, wanted_text);
}

uint64_t hc_match_bias(const struct hc_core *core, const struct hc_module *module, Elf *elf)
{
	GElf_Ehdr header;

	if (module->has_headers || !gelf_getehdr(elf, &header))
		return module->bias;
	if (header.e_type == ET_EXEC)
		return 0;
	return module->is_executable ? hc_core_auxv(core, AT_ENTRY) - header.e_entry : module->bias;
}

static bool agrees_where_present(const struct hc_mem *mem, struct hc_range range,
				 const uint8_t *bytes)
{
	HC_EACH_SPAN(span, mem, range)
		if (memcmp(span.bytes, bytes + (span.range.start - range.start),
			   hc_range_size(span.range)) != 0)
			return false;
	return true;
}

static bool segment_agrees(const struct hc_mem *mem, struct hc_bytes image, const GElf_Phdr *load,
			   uint64_t bias)
{
	uint64_t start = bias + load->p_vaddr, lead = load->p_offset % HC_PAGE;

	if (load->p_offset > image.size || load->p_filesz > image.size - load->p_offset)
		return false;
	// A debugger plants breakpoints in code, and strip rewrites the ELF header.
	if (!(load->p_flags & (PF_W | PF_X))) {
		uint64_t skip = load->p_offset ? 0 : HC_MIN(sizeof(GElf_Ehdr), load->p_filesz);
		return agrees_where_present(mem,
					    (struct hc_range){start + skip, start + load->p_filesz},
					    image.data + load->p_offset + skip);
	}
	// The page in which data begins also shows the bytes before it in the file.
	return !(load->p_flags & PF_W) || !load->p_filesz || load->p_offset < HC_PAGE ||
	       (hc_mem_segment(mem, start) &&
		agrees_where_present(mem, (struct hc_range){start - lead, start},
				     image.data + load->p_offset - lead));
}

static bool dynamic_section_agrees(const struct hc_mem *mem, Elf *elf, uint64_t bias)
{
	GElf_Phdr dynamic;
	bool is_writable;

	if (!hc_elf_find_segment(elf, PT_DYNAMIC, &dynamic))
		return true;
	struct hc_bytes own = hc_elf_bytes_at(elf, dynamic.p_vaddr, &is_writable);
	unsigned word = mem->word;
	for (uint64_t at = 0; at + 2 * word <= HC_MIN(own.size, dynamic.p_filesz); at += 2 * word) {
		uint64_t tag, value, own_value = hc_load(own.data + at + word, word);
		if (!hc_mem_word(mem, bias + dynamic.p_vaddr + at, &tag) ||
		    !hc_mem_word(mem, bias + dynamic.p_vaddr + at + word, &value))
			return true;
		if (tag != hc_load(own.data + at, word) ||
		    (tag != DT_DEBUG && value != own_value && value != own_value + bias))
			return false;
	}
	return true;
}

static bool contents_agree(const struct hc_core *core, const struct hc_module *module, Elf *elf,
			   const GElf_Ehdr *header)
{
	uint64_t bias = hc_match_bias(core, module, elf);
	struct hc_bytes image;
	GElf_Phdr load;

	image.data = (const uint8_t *)elf_rawfile(elf, &image.size);
	if (!image.data || bias % HC_PAGE)
		return false;
	if (module->is_executable && (bias + header->e_entry != hc_core_auxv(core, AT_ENTRY) ||
				      header->e_phnum != hc_core_auxv(core, AT_PHNUM)))
		return false;
	for (size_t i = 0; hc_elf_segment(elf, i, &load); i++)
		if (load.p_type == PT_LOAD && !segment_agrees(&core->mem, image, &load, bias))
			return false;
	return dynamic_section_agrees(&core->mem, elf, bias);
}

char *hc_match_module(const struct hc_core *core, const struct hc_module *module, Elf *elf)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || header.e_machine != core->arch->machine ||
	    header.e_ident[EI_CLASS] != (core->arch->word == 8 ? ELFCLASS64 : ELFCLASS32))
		return hc_format("it is not built for %s", core->arch->name);
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return hc_strdup("it is neither a program nor a library");
	if (module->build_id_size)
		return hc_match_build_id(
			elf, (struct hc_bytes){module->build_id, module->build_id_size});
	if (!contents_agree(core, module, elf, &header))
		return hc_strdup(
			"the core has no build-id for it, and what the core kept of it differs");
	return NULL;
}
