// The notes: threads and their registers, the process, and its mapped files.
#include "core/loader.h"

#include <heapcore/core/elf.h>

#include <signal.h>

enum {
	SIGNAL_AT = 12,
	COMMAND_SIZE = 16,
	ARGUMENTS_SIZE = 80,
	SIGINFO_SIZE = 128
};

struct note_reader {
	struct hc_core *core;
	struct hc_bytes siginfo;
	bool damaged, by_gdb, by_heapcore, has_files;
};

static bool read_thread(struct hc_core *core, struct hc_bytes note)
{
	const struct hc_arch *arch = core->arch;

	if (note.size < arch->registers_at + arch->register_count * arch->word)
		return false;
	struct hc_thread thread = {.tid = hc_load(note.data + arch->tid_at, 4)};
	for (unsigned i = 0; i < arch->register_count; i++)
		thread.registers[i] =
			hc_load(note.data + arch->registers_at + i * arch->word, arch->word);
	thread.sp = thread.registers[arch->sp];
	thread.pc = thread.registers[arch->pc];
	if (arch->thread_pointer >= 0)
		thread.thread_pointer = thread.registers[arch->thread_pointer];
	if (!core->threads.count)
		core->signal = note.data[SIGNAL_AT];
	HC_PUSH(&core->threads, thread);
	return true;
}

static void read_more_registers(const struct hc_arch *arch, const struct hc_note *note,
				struct hc_thread *thread)
{
	struct hc_bytes contents = note->contents;

	if (arch->thread_pointer < 0 && note->type == arch->thread_pointer_note &&
	    contents.size >= arch->thread_pointer_at + arch->word)
		thread->thread_pointer =
			hc_load(contents.data + arch->thread_pointer_at, arch->word);
	for (unsigned i = 0; i < HC_VECTOR_BANKS; i++) {
		const struct hc_vector_bank *bank = &arch->vectors[i];
		if (bank->name && note->type == bank->note && contents.size > bank->offset)
			thread->vectors[i] =
				(struct hc_bytes){contents.data + bank->offset,
						  HC_MIN(bank->size, contents.size - bank->offset)};
	}
}

static const char *keep_text(struct hc_core *core, const uint8_t *bytes, size_t longest)
{
	HC_FREE char *text = hc_strndup((const char *)bytes, longest);

	for (size_t length = strlen(text); length && text[length - 1] == ' ';)
		text[--length] = '\0';
	return hc_names_intern(&core->strings, text);
}

static bool read_process(struct hc_core *core, struct hc_bytes note)
{
	const struct hc_arch *arch = core->arch;

	if (note.size < arch->command_at + COMMAND_SIZE + ARGUMENTS_SIZE)
		return false;
	core->pid = hc_load(note.data + arch->pid_at, 4);
	core->command = keep_text(core, note.data + arch->command_at, COMMAND_SIZE);
	core->arguments =
		keep_text(core, note.data + arch->command_at + COMMAND_SIZE, ARGUMENTS_SIZE);
	return true;
}

// count, page size, count x (start, end, offset in pages), count x path
static bool read_files(struct hc_core *core, struct hc_bytes note)
{
	size_t word = core->arch->word;

	if (note.size < 2 * word || core->mappings.count)
		return false;
	uint64_t count = hc_load(note.data, word), page = hc_load(note.data + word, word);
	if (count > (note.size - 2 * word) / (3 * word))
		return false;
	const uint8_t *entry = note.data + 2 * word, *path = entry + 3 * word * count;
	for (; count--; entry += 3 * word) {
		const uint8_t *end = memchr(path, 0, note.data + note.size - path);
		struct hc_range range = {hc_load(entry, word), hc_load(entry + word, word)};
		if (!end || range.start >= range.end)
			return false;
		HC_PUSH(&core->mappings, {range, hc_load(entry + 2 * word, word) * page,
					  keep_text(core, path, end - path)});
		path = end + 1;
	}
	return true;
}

static void sort_mappings(struct note_reader *reader)
{
	struct hc_core *core = reader->core;
	size_t kept = 0;

	HC_SORT(&core->mappings, hc_compare_u64);
	HC_EACH(mapping, &core->mappings) {
		if (kept && mapping->range.start < core->mappings.items[kept - 1].range.end)
			reader->damaged = true;
		else
			core->mappings.items[kept++] = *mapping;
	}
	core->mappings.count = kept;
}

static void read_note(struct note_reader *reader, const struct hc_note *note)
{
	struct hc_core *core = reader->core;

	if (strcmp(note->owner, "CORE") != 0 && strcmp(note->owner, "LINUX") != 0) {
		reader->by_gdb |= !strcmp(note->owner, "GDB");
		reader->by_heapcore |= !strcmp(note->owner, "HEAPCORE");
		HC_PUSH(&core->other_notes, *note);
		return;
	}
	switch (note->type) {
	case NT_PRSTATUS:
		reader->damaged |= !read_thread(core, note->contents);
		break;
	case NT_PRPSINFO:
		reader->damaged |= !read_process(core, note->contents);
		break;
	case NT_AUXV:
		core->auxv = note->contents;
		break;
	case NT_FILE:
		reader->has_files = true;
		reader->damaged |= !read_files(core, note->contents);
		break;
	case NT_SIGINFO:
		if (!reader->siginfo.data && note->contents.size >= SIGINFO_SIZE)
			reader->siginfo = note->contents;
		break;
	default:
		if (core->threads.count)
			read_more_registers(core->arch, note, &HC_LAST(&core->threads));
	}
}

// Tells a crash from a signal that was sent from outside, which stops a thread anywhere.
static void read_cause(struct hc_core *core, struct hc_bytes siginfo)
{
	int number = core->signal;
	bool is_fault =
		number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;

	if (!siginfo.data || (int)hc_load(siginfo.data, 4) != number) {
		core->crashed = is_fault;
		return;
	}
	int code = (int)hc_load(siginfo.data + 8, 4);
	const uint8_t *details = siginfo.data + hc_align_up(12, core->arch->word);
	core->has_fault_address = is_fault && code > 0;
	core->fault_address = core->has_fault_address ? hc_load(details, core->arch->word) : 0;
	core->has_null_address =
		core->has_fault_address && !core->fault_address && code != SI_KERNEL;
	core->crashed =
		core->has_fault_address || ((is_fault || number == SIGABRT) && code == SI_TKILL);
}

void hc_core_read_notes(struct hc_core *core, const hc_note_blocks *notes,
			struct hc_caveats *caveats)
{
	struct note_reader reader = {.core = core};
	struct hc_note note;

	core->command = core->arguments = "";
	HC_EACH(block, notes) {
		struct hc_bytes rest = *block;
		while (hc_elf_next_note(&rest, &note))
			read_note(&reader, &note);
		reader.damaged |= rest.size > 0;
	}
	sort_mappings(&reader);
	read_cause(core, reader.siginfo);

	if (reader.by_heapcore)
		core->writer = HC_WRITER_HEAPCORE;
	else if (reader.by_gdb || core->writer == HC_WRITER_GDB)
		core->writer = HC_WRITER_GDB;
	else if (core->threads.count && !reader.has_files && !reader.siginfo.data)
		core->writer = HC_WRITER_QEMU;

	if ((reader.damaged || !core->threads.count) && !core->missing_bytes)
		hc_caveats_gap(caveats,
			       "the core's notes are damaged or absent, so threads and their "
			       "registers may be missing; copy or take the core again");
}
