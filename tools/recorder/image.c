// SPDX-License-Identifier: MIT
#include "image.h"

#include "bounds.h"
#include "system.h"

#include <string.h>
#include <sys/auxv.h>

static void find_build_id(const ElfW(Phdr) * notes, struct hcr_image *out)
{
	uintptr_t at = out->bias + notes->p_vaddr, end = at + notes->p_filesz;
	uintptr_t mask = notes->p_align == 8 ? 7 : 3;

	// A tool that rewrites files can leave the header of notes that are no longer mapped.
	if (notes->p_filesz > HCR_LEAST_PAGE || !hcr_system_can_read(at) ||
	    !hcr_system_can_read(end - 1))
		return;
	while (at + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = HCR_AT(const ElfW(Nhdr), at);
		uintptr_t contents = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;
		if (note->n_namesz > HCR_LEAST_PAGE || contents > end ||
		    note->n_descsz > end - contents)
			return;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
		    memcmp(note + 1, "GNU", sizeof("GNU")) == 0 &&
		    note->n_descsz <= HCR_BUILD_ID_SIZE) {
			out->build_id = HCR_AT(const uint8_t, contents);
			out->build_id_size = note->n_descsz;
		}
		at = (contents + note->n_descsz + mask) & ~mask;
	}
}

static void read_headers(const ElfW(Phdr) * headers, size_t count, struct hcr_image *out)
{
	for (const ElfW(Phdr) *header = headers; header < headers + count; header++) {
		if (header->p_type == PT_DYNAMIC)
			out->dynamic = HCR_AT(ElfW(Dyn), out->bias + header->p_vaddr);
		else if (header->p_type == PT_TLS)
			out->tls_size = header->p_memsz;
		else if (header->p_type == PT_NOTE)
			find_build_id(header, out);
	}
}

void hcr_image_read(uintptr_t start, struct hcr_image *out)
{
	const ElfW(Ehdr) *file = HCR_AT(const ElfW(Ehdr), start);

	*out = (struct hcr_image){0};
	if (!start) {
		out->bias = _r_debug.r_map->l_addr;
		read_headers(HCR_AT(const ElfW(Phdr), getauxval(AT_PHDR)), getauxval(AT_PHNUM),
			     out);
		out->dynamic = _r_debug.r_map->l_ld;
		return;
	}
	if (!hcr_system_can_read(start) || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
	    file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) > HCR_LEAST_PAGE)
		return;
	const ElfW(Phdr) *headers = HCR_AT(const ElfW(Phdr), start + file->e_phoff);
	for (size_t i = 0; i < file->e_phnum; i++) {
		if (headers[i].p_type == PT_LOAD && !headers[i].p_offset) {
			out->bias = start - headers[i].p_vaddr;
			read_headers(headers, file->e_phnum, out);
			return;
		}
	}
}

static uintptr_t look_up(const struct link_map *map, const char *name)
{
	struct hcr_library library = hcr_library_read(map);
	const ElfW(Sym) *symbol = hcr_library_symbol(&library, name, NULL);

	return symbol ? library.base + symbol->st_value : 0;
}

uintptr_t hcr_image_symbol(const struct hcr_image *image, const char *name)
{
	return look_up(&(struct link_map){.l_addr = image->bias, .l_ld = image->dynamic}, name);
}

uintptr_t hcr_image_variable(const struct hcr_image *image, const char *name)
{
	uintptr_t copy = look_up(_r_debug.r_map, name);

	return copy ? copy : hcr_image_symbol(image, name);
}
