// The ELF header and program headers: what kind of file this is, and where its memory lies.
#include "core/loader.h"

#include <heapcore/core/elf.h>
#include <heapcore/util/text.h>

#include <byteswap.h>

// No process has a mapping this large, and sums of sizes must not overflow.
#define LARGEST_SEGMENT (1ULL << 56)
// Enough for a hundred thousand threads.
#define LARGEST_NOTES (1ULL << 31)

static struct hc_error *refuse_machine(unsigned machine, unsigned word, bool big_endian)
{
	const char *name = hc_machine_name(machine);
	HC_FREE char *numbered = hc_format("machine type %u", machine);

	return hc_error_new("a %s%u-bit core from %s, which is not supported; heapcore reads "
			    "little-endian x86-64, i386 and aarch64",
			    big_endian ? "big-endian " : "", 8 * word, name ? name : numbered);
}

static struct hc_error *identify(struct hc_core *core, Elf64_Ehdr *header)
{
	const uint8_t *bytes = core->file.data;

	if (memcmp(bytes, ELFMAG, HC_MIN(core->file.size, SELFMAG)) != 0)
		return hc_error_new(
			"not an ELF core; take one with 'heapcore --pid PID --save-core "
			"FILE', with gcore, or from a crash");
	if (core->file.size < sizeof(Elf64_Ehdr))
		return hc_error_new("cut short inside its ELF header; take the core again");
	if (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64)
		return hc_error_new("its ELF header is damaged; take the core again");

	unsigned word = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	bool big_endian = bytes[EI_DATA] == ELFDATA2MSB;
	*header = hc_elf_header(bytes, word);
	unsigned type = big_endian ? bswap_16(header->e_type) : header->e_type;
	unsigned machine = big_endian ? bswap_16(header->e_machine) : header->e_machine;
	if (type != ET_CORE)
		return hc_error_new("an executable or library, not a core; name a core of it, or "
				    "run it with 'heapcore --leaks --run -- PROGRAM'");
	core->arch = big_endian ? NULL : hc_arch_find(machine, word);
	if (!core->arch)
		return refuse_machine(machine, word, big_endian);
	core->mem.word = word;
	core->mem.address_mask = core->arch->address_mask;
	return NULL;
}

static uint64_t bytes_from(const struct hc_core *core, uint64_t offset)
{
	return offset < core->file.size ? core->file.size - offset : 0;
}

// With PN_XNUM the count is in the first section header, which the kernel writes last. Where a
// cut has taken that, the table still ends where the notes begin.
static uint64_t count_headers(const struct hc_core *core, const Elf64_Ehdr *header)
{
	unsigned word = core->mem.word, size = hc_elf_program_header_size(word);
	size_t info_at = word == 8 ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info);

	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	if (header->e_shoff && bytes_from(core, header->e_shoff) >= info_at + 4)
		return hc_load(core->file.data + header->e_shoff + info_at, 4);
	if (bytes_from(core, header->e_phoff) < size)
		return PN_XNUM;
	Elf64_Phdr first = hc_elf_program_header(core->file.data + header->e_phoff, word);
	return first.p_offset > header->e_phoff ? (first.p_offset - header->e_phoff) / size
						: PN_XNUM;
}

// A cut takes bytes off the end. It cannot make the table or the notes run into what follows them.
static struct hc_error *check_extents(const struct hc_core *core, const Elf64_Ehdr *header,
				      uint64_t count)
{
	uint64_t size = hc_elf_program_header_size(core->mem.word);
	uint64_t present = HC_MIN(count, bytes_from(core, header->e_phoff) / size);
	Elf64_Phdr note = {0};

	for (uint64_t i = 0; i < present; i++) {
		Elf64_Phdr entry = hc_elf_program_header(
			core->file.data + header->e_phoff + i * size, core->mem.word);
		if (!i && entry.p_filesz && entry.p_offset >= header->e_phoff + size &&
		    entry.p_offset < core->file.size &&
		    count > (entry.p_offset - header->e_phoff) / size)
			return hc_error_new(
				"its ELF header is damaged: e_phnum counts %s segments, "
				"more than their table has room for; copy or take the core "
				"again",
				hc_grouped(count).text);
		if (entry.p_type == PT_NOTE && entry.p_filesz > bytes_from(core, entry.p_offset))
			note = entry;
		bool is_overrun = entry.p_type == PT_LOAD && entry.p_filesz &&
				  entry.p_offset > note.p_offset &&
				  entry.p_offset - note.p_offset < note.p_filesz;
		if (is_overrun || note.p_filesz > LARGEST_NOTES)
			return hc_error_new(
				"the header of its notes is damaged: p_filesz gives them "
				"%s, which cannot be right; copy or take the core again",
				hc_human_size(note.p_filesz).text);
	}
	return NULL;
}

static bool add_segment(struct hc_core *core, const Elf64_Phdr *load, uint64_t present)
{
	if (!load->p_memsz)
		return true;
	if (load->p_filesz > load->p_memsz || load->p_memsz > LARGEST_SEGMENT ||
	    load->p_vaddr % HC_PAGE || load->p_memsz % HC_PAGE ||
	    load->p_vaddr > UINT64_MAX - HC_PAGE - load->p_memsz)
		return false;
	HC_PUSH(&core->mem.segments, {.range = {load->p_vaddr, load->p_vaddr + load->p_memsz},
				      .offset = load->p_offset,
				      .promised = load->p_filesz,
				      .present = hc_align_down(present, core->mem.word),
				      .flags = load->p_flags & (HC_READ | HC_WRITE | HC_EXECUTE)});
	return true;
}

// Drops segments that overlap, or that would have the file hold more memory than it has bytes.
static size_t drop_impossible(struct hc_core *core)
{
	struct hc_mem *mem = &core->mem;
	size_t count = mem->segments.count, kept = 0;
	uint64_t unspent = core->file.size;

	HC_SORT(&mem->segments, hc_compare_u64);
	HC_EACH(segment, &mem->segments) {
		if (segment->present > unspent ||
		    (kept && segment->range.start < mem->segments.items[kept - 1].range.end))
			continue;
		unspent -= segment->present;
		mem->segments.items[kept++] = *segment;
	}
	mem->segments.count = kept;
	return count - kept;
}

static void join_spans(struct hc_core *core)
{
	struct hc_mem *mem = &core->mem;
	struct hc_span *last = NULL;

	HC_EACH(segment, &mem->segments) {
		if (!segment->present)
			continue;
		struct hc_span span = {
			{segment->range.start, segment->range.start + segment->present},
			core->file.data + segment->offset};
		if (last && last->range.end == span.range.start &&
		    last->bytes + hc_range_size(last->range) == span.bytes) {
			last->range.end = span.range.end;
		} else {
			HC_PUSH(&mem->spans, span);
			last = &HC_LAST(&mem->spans);
		}
	}
}

struct hc_error *hc_core_read_headers(struct hc_core *core, hc_note_blocks *notes,
				      struct hc_caveats *caveats)
{
	Elf64_Ehdr header = {0};
	struct hc_error *error = identify(core, &header);

	if (error)
		return error;
	uint64_t size = hc_elf_program_header_size(core->mem.word);
	uint64_t count = count_headers(core, &header), promised_end = 0, notes_size = 0;
	size_t damaged = 0;
	if (header.e_phentsize != size || !count)
		return hc_error_new("its ELF header is damaged; take the core again");
	error = check_extents(core, &header, count);
	if (error)
		return error;
	if (count > bytes_from(core, header.e_phoff) / size)
		return hc_error_new(
			"cut short inside its table of segments, so it holds no memory; "
			"raise the limit with 'ulimit -c unlimited' and take it again");

	for (uint64_t i = 0; i < count; i++) {
		Elf64_Phdr entry = hc_elf_program_header(
			core->file.data + header.e_phoff + i * size, core->mem.word);
		uint64_t present = HC_MIN(entry.p_filesz, bytes_from(core, entry.p_offset));
		bool sound = entry.p_offset < LARGEST_SEGMENT && entry.p_filesz < LARGEST_SEGMENT;
		if (entry.p_type == PT_NOTE) {
			notes_size += present;
			sound = sound && notes_size <= core->file.size;
			if (sound && present)
				HC_PUSH(notes, {core->file.data + entry.p_offset, present});
		} else if (entry.p_type == PT_LOAD) {
			sound = sound && add_segment(core, &entry, present);
			// Only gdb packs segments without regard to pages.
			if (entry.p_align == 1)
				core->writer = HC_WRITER_GDB;
		} else { // memory tags and the like are no damage
			sound = entry.p_type >= PT_LOPROC && entry.p_type <= PT_HIPROC;
		}
		damaged += !sound;
		if (sound && entry.p_filesz)
			promised_end = HC_MAX(promised_end, entry.p_offset + entry.p_filesz);
	}
	damaged += drop_impossible(core);
	join_spans(core);

	if (promised_end > core->file.size) {
		core->missing_bytes = promised_end - core->file.size;
		hc_caveats_gap(
			caveats,
			"the core is cut short: %s of %s are missing; raise the limit "
			"('ulimit -c unlimited', or systemd's ProcessSizeMax), check the free "
			"disk space, and take it again",
			hc_human_size(core->missing_bytes).text, hc_human_size(promised_end).text);
	}
	if (damaged)
		hc_caveats_gap(
			caveats,
			"%zu of the core's segment headers cannot be right, and their memory "
			"is left out; copy or take the core again",
			damaged);
	return NULL;
}
