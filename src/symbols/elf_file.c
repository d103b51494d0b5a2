// Small things that libelf leaves to its callers.
#include "symbols/module.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

static bool keep_if_elf(struct hc_elf_file *file)
{
	GElf_Ehdr header;

	if (file->elf && gelf_getehdr(file->elf, &header))
		return true;
	hc_elf_file_close(file);
	return false;
}

bool hc_elf_file_open(struct hc_elf_file *file, int fd, const char *path)
{
	*file = (struct hc_elf_file){
		.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL), .fd = fd, .path = hc_strdup(path)};
	if (!keep_if_elf(file))
		return false;
	// A process may have more libraries than we may have descriptors. libdw needs this one only
	// to find split units, which come with .debug_addr.
	if (!hc_elf_section(file->elf, ".debug_addr") && !elf_cntl(file->elf, ELF_C_FDREAD)) {
		close(fd);
		file->fd = -1;
	}
	return true;
}

bool hc_elf_file_adopt(struct hc_elf_file *file, void *image, size_t size)
{
	*file = (struct hc_elf_file){.elf = elf_memory(image, size), .fd = -1, .image = image};
	return keep_if_elf(file);
}

void hc_elf_file_close(struct hc_elf_file *file)
{
	elf_end(file->elf);
	if (file->path && file->fd >= 0)
		close(file->fd);
	free(file->path);
	free(file->image);
	*file = (struct hc_elf_file){0};
}

Elf_Scn *hc_elf_section(Elf *elf, const char *name)
{
	size_t names;
	GElf_Shdr header;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *own = elf_strptr(elf, names, header.sh_name);
		if (own && !strcmp(own, name))
			return section;
	}
	return NULL;
}

bool hc_elf_segment(Elf *elf, size_t index, GElf_Phdr *out)
{
	size_t count;

	return elf && !elf_getphdrnum(elf, &count) && index < count &&
	       gelf_getphdr(elf, (int)index, out);
}

bool hc_elf_find_segment(Elf *elf, uint32_t type, GElf_Phdr *out)
{
	for (size_t i = 0; hc_elf_segment(elf, i, out); i++)
		if (out->p_type == type)
			return true;
	return false;
}

struct hc_bytes hc_elf_bytes_at(Elf *elf, uint64_t address, bool *is_writable)
{
	size_t size = 0;
	const uint8_t *image = elf ? (const uint8_t *)elf_rawfile(elf, &size) : NULL;
	GElf_Phdr load;

	for (size_t i = 0; image && hc_elf_segment(elf, i, &load); i++) {
		uint64_t within = address - load.p_vaddr;
		if (load.p_type != PT_LOAD || within >= load.p_filesz || load.p_offset > size ||
		    within >= size - load.p_offset)
			continue;
		*is_writable = load.p_flags & PF_W;
		return (struct hc_bytes){image + load.p_offset + within,
					 HC_MIN(load.p_filesz, size - load.p_offset) - within};
	}
	return (struct hc_bytes){0};
}

struct hc_bytes hc_elf_build_id(Elf *elf)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	return size > 0 ? (struct hc_bytes){id, size} : (struct hc_bytes){0};
}
