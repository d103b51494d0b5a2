#include <heapcore/core/elf.h>

Elf64_Ehdr hc_elf_header(const uint8_t *bytes, unsigned word)
{
	Elf64_Ehdr wide;
	Elf32_Ehdr narrow;

	if (word == 8) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (Elf64_Ehdr){.e_type = narrow.e_type,
			    .e_machine = narrow.e_machine,
			    .e_phoff = narrow.e_phoff,
			    .e_shoff = narrow.e_shoff,
			    .e_phentsize = narrow.e_phentsize,
			    .e_phnum = narrow.e_phnum};
}

Elf64_Phdr hc_elf_program_header(const uint8_t *bytes, unsigned word)
{
	Elf64_Phdr wide;
	Elf32_Phdr narrow;

	if (word == 8) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (Elf64_Phdr){.p_type = narrow.p_type,
			    .p_flags = narrow.p_flags,
			    .p_offset = narrow.p_offset,
			    .p_vaddr = narrow.p_vaddr,
			    .p_filesz = narrow.p_filesz,
			    .p_memsz = narrow.p_memsz,
			    .p_align = narrow.p_align};
}

bool hc_elf_next_note(struct hc_bytes *rest, struct hc_note *note)
{
	Elf64_Nhdr header;

	if (rest->size < sizeof(header))
		return false;
	memcpy(&header, rest->data, sizeof(header));
	uint64_t contents_at = sizeof(header) + hc_align_up(header.n_namesz, 4);
	if (contents_at + header.n_descsz > rest->size)
		return false;
	const char *owner = (const char *)rest->data + sizeof(header);
	*note = (struct hc_note){.owner = memchr(owner, 0, header.n_namesz) ? owner : "",
				 .type = header.n_type,
				 .contents = {rest->data + contents_at, header.n_descsz}};
	uint64_t taken = HC_MIN(hc_align_up(contents_at + header.n_descsz, 4), rest->size);
	rest->data += taken;
	rest->size -= taken;
	return true;
}
