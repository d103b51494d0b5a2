#include "code/image.h"

#include <heapcore/util/text.h>

#include <string.h>

enum {
	MOST_SEGMENTS = 32,
	PACKED_RELOCATIONS = 19, // SHT_RELR, which older headers lack
};

bool hc_image_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((*section = elf_nextscn(elf, *section)))
		if (gelf_getshdr(*section, header) && header->sh_type != SHT_NOBITS &&
		    (*name = elf_strptr(elf, names, header->sh_name)))
			return true;
	return false;
}

static void add_segments(struct hc_image *image)
{
	size_t size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(image->elf, &size);
	GElf_Phdr part;

	image->extent.start = UINT64_MAX;
	for (int i = 0; file && i < MOST_SEGMENTS && gelf_getphdr(image->elf, i, &part); i++) {
		if (part.p_type == PT_GNU_RELRO)
			image->relro = (struct hc_range){part.p_vaddr, part.p_vaddr + part.p_memsz};
		if (part.p_type != PT_LOAD || part.p_offset > size || part.p_vaddr > UINT32_MAX ||
		    part.p_memsz > UINT32_MAX - part.p_vaddr)
			continue;
		uint64_t present =
			HC_MIN(HC_MIN(part.p_filesz, part.p_memsz), size - part.p_offset);
		HC_PUSH(&image->segments, {{part.p_vaddr, part.p_vaddr + present},
					   file + part.p_offset,
					   part.p_flags & PF_W,
					   part.p_flags & PF_X});
		image->extent.start = HC_MIN(image->extent.start, part.p_vaddr);
		image->extent.end = HC_MAX(image->extent.end, part.p_vaddr + part.p_memsz);
	}
}

static void add_symbols(struct hc_image *image, unsigned type)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	const char *name;

	for (Elf_Scn *section = NULL;
	     hc_image_next_section(image->elf, &section, &header, &name);) {
		Elf_Data *data = header.sh_type == type ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			unsigned kind = GELF_ST_TYPE(symbol.st_info);
			if (type != SHT_DYNSYM &&
			    (kind != STT_FUNC || symbol.st_shndx == SHN_UNDEF))
				continue;
			name = elf_strptr(image->elf, header.sh_link, symbol.st_name);
			HC_PUSH(&image->symbols,
				{name ? name : "",
				 symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
				 kind == STT_FUNC, type == SHT_DYNSYM, kind == STT_GNU_IFUNC});
		}
		if (data)
			return;
	}
}

bool hc_image_init(struct hc_image *image, Elf *elf)
{
	GElf_Ehdr header;

	*image = (struct hc_image){.elf = elf};
	if (!gelf_getehdr(elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	image->machine = header.e_machine;
	image->word = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	image->is_fixed = header.e_type == ET_EXEC;
	add_segments(image);
	add_symbols(image, SHT_DYNSYM);
	add_symbols(image, SHT_SYMTAB);
	return image->segments.count;
}

void hc_image_deinit(struct hc_image *image)
{
	free(image->segments.items);
	free(image->stubs.items);
	free(image->own_slots.items);
	free(image->symbols.items);
	free(image->pointers.items);
	hc_map_deinit(&image->by_slot);
}

static const struct hc_image_segment *segment_at(const struct hc_image *image, uint64_t address)
{
	HC_EACH(segment, &image->segments)
		if (hc_range_has(segment->range, address))
			return segment;
	return NULL;
}

const uint8_t *hc_image_bytes(const struct hc_image *image, uint64_t address, size_t *size)
{
	const struct hc_image_segment *segment = segment_at(image, address);

	*size = segment ? segment->range.end - address : 0;
	return segment ? segment->bytes + (address - segment->range.start) : NULL;
}

bool hc_image_is_code(const struct hc_image *image, uint64_t address)
{
	const struct hc_image_segment *segment = segment_at(image, address);

	return segment && segment->is_code;
}

static uint64_t number_at(const struct hc_image *image, uint64_t address, unsigned width)
{
	uint64_t number = 0;
	size_t size;
	const uint8_t *bytes = hc_image_bytes(image, address, &size);

	if (bytes)
		memcpy(&number, bytes, HC_MIN(HC_MIN(width, sizeof(number)), size));
	return number;
}

struct hc_value hc_image_load(const struct hc_image *image, uint64_t address, unsigned width)
{
	const struct hc_image_segment *segment = segment_at(image, address);

	if (!segment)
		return HC_UNKNOWN_VALUE;
	const uint64_t *index = segment->is_writable ? hc_map_find(&image->by_slot, address) : NULL;
	if (index)
		return width == image->word ? image->pointers.items[*index] : HC_UNKNOWN_VALUE;
	struct hc_value value = hc_value_of(HC_VALUE_NUMBER, number_at(image, address, width));
	if (!segment->is_writable || hc_range_has(image->relro, address))
		return value;
	value = hc_image_as_address(image, value);
	return value.kind == HC_VALUE_ADDRESS ? value : HC_UNKNOWN_VALUE;
}

static void set_slot(struct hc_image *image, uint64_t slot, struct hc_value value)
{
	*hc_map_at(&image->by_slot, slot) = image->pointers.count;
	HC_PUSH(&image->pointers, value);
}

static struct hc_value relocated(const struct hc_image *image, uint64_t info, uint64_t addend)
{
	static const struct {
		unsigned machine, relative, absolute, data, jump;
	} types[] = {
		{EM_X86_64, R_X86_64_RELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT},
		{EM_386, R_386_RELATIVE, R_386_32, R_386_GLOB_DAT, R_386_JMP_SLOT},
		{EM_AARCH64, R_AARCH64_RELATIVE, R_AARCH64_ABS64, R_AARCH64_GLOB_DAT,
		 R_AARCH64_JUMP_SLOT},
	};
	size_t row = image->machine == EM_X86_64 ? 0 : image->machine == EM_386 ? 1 : 2;
	size_t type = GELF_R_TYPE(info), number = GELF_R_SYM(info);

	if (type == types[row].relative)
		return hc_value_of(HC_VALUE_ADDRESS, addend);
	if (number >= image->symbols.count ||
	    (type != types[row].absolute && type != types[row].data && type != types[row].jump))
		return HC_UNKNOWN_VALUE;
	const struct hc_image_symbol *symbol = &image->symbols.items[number];
	if (type != types[row].absolute)
		addend = 0;
	if (symbol->address && !symbol->is_chosen_at_load)
		return hc_value_of(HC_VALUE_ADDRESS, symbol->address + addend);
	return (struct hc_value){
		.kind = HC_VALUE_IMPORT, .detail = (int32_t)number, .offset = addend};
}

// An even entry is an address; an odd one is a bitmap of the words that follow.
static void relocate_packed(struct hc_image *image, const GElf_Shdr *header)
{
	unsigned word = image->word;
	uint64_t next = 0;
	size_t size;

	hc_image_bytes(image, header->sh_addr, &size);
	for (uint64_t at = 0; at < HC_MIN(size, header->sh_size); at += word) {
		uint64_t entry = number_at(image, header->sh_addr + at, word);
		uint64_t first = entry & 1 ? next : entry, bits = entry & 1 ? entry >> 1 : 1;
		for (uint64_t slot = first; bits && segment_at(image, slot);
		     bits >>= 1, slot += word)
			if (bits & 1)
				set_slot(image, slot,
					 hc_value_of(HC_VALUE_ADDRESS,
						     number_at(image, slot, word)));
		next = first + (uint64_t)word * (entry & 1 ? 8 * word - 1 : 1);
	}
}

void hc_image_relocate(struct hc_image *image)
{
	GElf_Shdr header;
	GElf_Rela with;
	GElf_Rel without;
	GElf_Dyn entry;
	const char *name;

	for (Elf_Scn *section = NULL;
	     hc_image_next_section(image->elf, &section, &header, &name);) {
		unsigned type = header.sh_flags & SHF_ALLOC ? header.sh_type : SHT_NULL;
		bool is_table = type == SHT_RELA || type == SHT_REL || type == SHT_DYNAMIC;
		Elf_Data *data = is_table ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; type == SHT_RELA && gelf_getrela(data, i, &with); i++)
			set_slot(image, with.r_offset,
				 relocated(image, with.r_info, with.r_addend));
		for (int i = 0; type == SHT_REL && gelf_getrel(data, i, &without); i++)
			set_slot(image, without.r_offset,
				 relocated(image, without.r_info,
					   number_at(image, without.r_offset, image->word)));
		for (int i = 0; type == SHT_DYNAMIC && gelf_getdyn(data, i, &entry); i++)
			if (entry.d_tag == DT_PLTGOT)
				image->got = entry.d_un.d_ptr;
		if (hc_starts_with(name, ".got"))
			HC_PUSH(&image->own_slots,
				{header.sh_addr, header.sh_addr + header.sh_size});
		if (type == PACKED_RELOCATIONS)
			relocate_packed(image, &header);
		if (hc_starts_with(name, ".plt") || !strcmp(name, ".iplt"))
			HC_PUSH(&image->stubs, {header.sh_addr, header.sh_addr + header.sh_size});
	}
	hc_ranges_normalize(&image->stubs);
	hc_ranges_normalize(&image->own_slots);
}
