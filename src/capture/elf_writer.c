//   ELF header | section header, with PN_XNUM | program headers | notes | memory, page-aligned
//
// The program headers and the notes are called the tables.
#include "capture/elf_writer.h"

#include <heapcore/core/elf.h>

enum {
	HEADER_ROOM = sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr),
	SPARE_ROOM = 16 << 10
};

#define APPEND(out, value) hc_text_append(out, (const char *)&(value), sizeof(value))

// The two classes name their fields alike, but differ in width and order.
#define DEFINE_WRITERS(bits)                                                                     \
	static void add_header##bits(uint16_t machine, size_t count, uint64_t tables_at,         \
				     struct hc_text *out)                                        \
	{                                                                                        \
		bool is_extended = count >= PN_XNUM;                                             \
		Elf##bits##_Shdr section = {.sh_size = 1, .sh_info = count};                     \
		Elf##bits##_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,       \
						       ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT}, \
					   .e_type = ET_CORE,                                    \
					   .e_machine = machine,                                 \
					   .e_version = EV_CURRENT,                              \
					   .e_phoff = tables_at,                                 \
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

uint64_t hc_elf_memory_offset(const struct hc_plan *plan, size_t notes_size)
{
	return hc_align_up(HEADER_ROOM + plan->segments.count * sizeof(Elf64_Phdr) + notes_size +
				   plan->unread.count * sizeof(*plan->unread.items) + SPARE_ROOM,
			   HC_PAGE);
}

struct hc_elf_frame hc_elf_frame(const struct hc_arch *arch, const struct hc_plan *plan,
				 const struct hc_text *notes, uint64_t base)
{
	void (*add_entry)(Elf64_Phdr, struct hc_text *) =
		arch->word == 8 ? add_entry64 : add_entry32;
	size_t count = 1 + plan->segments.count;
	uint64_t entries_size = count * hc_elf_program_header_size(arch->word);
	bool fits = HEADER_ROOM + entries_size + notes->length <= base;
	struct hc_elf_frame frame = {.tables_at = fits ? HEADER_ROOM : base + plan->size};
	uint64_t notes_at = frame.tables_at + entries_size;
	struct hc_text *out = &frame.tables;

	(arch->word == 8 ? add_header64 : add_header32)(arch->machine, count, frame.tables_at,
							&frame.header);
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
	return frame;
}

void hc_elf_frame_deinit(struct hc_elf_frame *frame)
{
	free(frame->header.chars);
	free(frame->tables.chars);
}
