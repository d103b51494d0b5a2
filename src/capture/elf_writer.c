//   ELF header | section header, with PN_XNUM | program headers | notes | memory, page-aligned
#include "capture/elf_writer.h"

#include <heapcore/core/elf.h>

#define APPEND(out, value) hc_text_append(out, (const char *)&(value), sizeof(value))

// The two classes name their fields alike, but differ in width and order.
#define DEFINE_WRITERS(bits)                                                                     \
	static void add_header##bits(uint16_t machine, size_t count, struct hc_text *out)        \
	{                                                                                        \
		bool is_extended = count >= PN_XNUM;                                             \
		Elf##bits##_Shdr section = {.sh_size = 1, .sh_info = count};                     \
		Elf##bits##_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,       \
						       ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT}, \
					   .e_type = ET_CORE,                                    \
					   .e_machine = machine,                                 \
					   .e_version = EV_CURRENT,                              \
					   .e_phoff = sizeof(header) +                           \
						      (is_extended ? sizeof(section) : 0),       \
					   .e_shoff = is_extended ? sizeof(header) : 0,          \
					   .e_ehsize = sizeof(header),                           \
					   .e_phentsize = sizeof(Elf##bits##_Phdr),              \
					   .e_phnum = HC_MIN(count, PN_XNUM),                    \
					   .e_shentsize = is_extended ? sizeof(section) : 0,     \
					   .e_shnum = is_extended};                              \
		APPEND(out, header);                                                             \
		if (is_extended)                                                                 \
			APPEND(out, section);                                                    \
	}                                                                                        \
                                                                                                 \
	static void add_entry##bits(Elf64_Phdr wide, struct hc_text *out)                        \
	{                                                                                        \
		Elf##bits##_Phdr entry = {.p_type = wide.p_type,                                 \
					  .p_flags = wide.p_flags,                               \
					  .p_offset = wide.p_offset,                             \
					  .p_vaddr = wide.p_vaddr,                               \
					  .p_filesz = wide.p_filesz,                             \
					  .p_memsz = wide.p_memsz,                               \
					  .p_align = wide.p_align};                              \
		APPEND(out, entry);                                                              \
	}

DEFINE_WRITERS(32)
DEFINE_WRITERS(64)

uint64_t hc_elf_write_front(const struct hc_arch *arch, const struct hc_plan *plan,
			    const struct hc_text *notes, struct hc_text *out)
{
	void (*add_entry)(Elf64_Phdr, struct hc_text *) =
		arch->word == 8 ? add_entry64 : add_entry32;
	size_t count = 1 + plan->segments.count;

	(arch->word == 8 ? add_header64 : add_header32)(arch->machine, count, out);
	uint64_t notes_at = out->length + count * hc_elf_program_header_size(arch->word);
	uint64_t base = hc_align_up(notes_at + notes->length, HC_PAGE);

	add_entry((Elf64_Phdr){.p_type = PT_NOTE,
			       .p_offset = notes_at,
			       .p_filesz = notes->length,
			       .p_align = 4},
		  out);
	HC_EACH(segment, &plan->segments)
		add_entry((Elf64_Phdr){.p_type = PT_LOAD,
				       .p_flags = segment->flags,
				       .p_offset = base + segment->offset,
				       .p_vaddr = segment->range.start,
				       .p_filesz = segment->promised,
				       .p_memsz = hc_range_size(segment->range),
				       .p_align = HC_PAGE},
			  out);
	hc_text_append(out, notes->chars, notes->length);
	return base;
}
