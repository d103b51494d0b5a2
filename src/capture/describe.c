#include "capture/describe.h"

#include "capture/continuation.h"
#include "capture/exit_caller.h"
#include "capture/kernel_pointers.h"
#include "capture/note_format.h"

#include <elf.h>

enum {
	SIGNAL_AT = 12,
	COMMAND_SIZE = 16,
	ARGUMENTS_SIZE = 80,
	LARGEST_STATUS = 512
};

struct writer {
	const struct hc_subject *subject;
	const struct hc_machine *machine;
	const struct hc_arch *arch;
	struct hc_text *out;
};

static void add_padded(struct hc_text *out, const void *bytes, size_t size)
{
	static const char zeros[4];

	if (size)
		hc_text_append(out, bytes, size);
	hc_text_append(out, zeros, -size % 4);
}

static void add_note(struct hc_text *out, const char *owner, uint32_t type, const void *contents,
		     size_t size)
{
	Elf64_Nhdr header = {.n_namesz = strlen(owner) + 1, .n_descsz = size, .n_type = type};

	add_padded(out, &header, sizeof(header));
	add_padded(out, owner, header.n_namesz);
	add_padded(out, contents, size);
}

static void store32(uint8_t *to, uint32_t value)
{
	memcpy(to, &value, sizeof(value));
}

static void add_word(struct hc_text *out, uint64_t value, unsigned word)
{
	hc_text_append(out, (const char *)&value, word);
}

static bool add_thread(const struct writer *writer, pid_t tid)
{
	const struct hc_arch *arch = writer->arch;
	size_t general_size = writer->machine->general_size;
	uint8_t note[LARGEST_STATUS] = {0};
	struct hc_task_status status;

	if (!hc_proc_status(tid, &status) ||
	    !hc_machine_read_set(tid, NT_PRSTATUS, note + arch->registers_at, general_size))
		return false;
	if (writer->machine->elf_machine == EM_X86_64)
		hc_continuation_hide(tid, note + arch->registers_at);
	if (writer->subject->signal)
		note[0] = note[SIGNAL_AT] = writer->subject->signal->si_signo;
	store32(note + arch->tid_at, status.inner_tid); // the id that its control block holds
	note[arch->registers_at + general_size] = true; // floating-point registers follow
	add_note(writer->out, "CORE", NT_PRSTATUS, note,
		 arch->registers_at + general_size + arch->word);

	HC_FREE uint8_t *contents = hc_realloc(NULL, 1, HC_LARGEST_REGISTER_SET);
	for (const struct hc_register_set *set = writer->machine->other_sets; set->owner; set++) {
		size_t size =
			hc_machine_read_set(tid, set->type, contents, HC_LARGEST_REGISTER_SET);
		if (size)
			add_note(writer->out, set->owner, set->type, contents, size);
	}
	return true;
}

static void add_process(const struct writer *writer, pid_t tid, const struct hc_task_status *thread)
{
	const struct hc_arch *arch = writer->arch;
	struct hc_task_status process = *thread;
	uint8_t note[LARGEST_STATUS] = {0};
	uint8_t *arguments = note + arch->command_at + COMMAND_SIZE;
	HC_AUTO_TEXT contents = {0};

	hc_proc_status(thread->pid, &process); // a thread may have a name of its own
	store32(note + arch->pid_at, thread->inner_pid);
	memcpy(note + arch->command_at, process.name, strnlen(process.name, COMMAND_SIZE - 1));
	if (hc_proc_read(tid, "cmdline", &contents))
		for (size_t i = 0; i < HC_MIN(contents.length, ARGUMENTS_SIZE - 1); i++)
			arguments[i] = contents.chars[i] ? contents.chars[i] : ' ';
	add_note(writer->out, "CORE", NT_PRPSINFO, note, arguments + ARGUMENTS_SIZE - note);
	if (hc_proc_read(tid, "auxv", &contents))
		add_note(writer->out, "CORE", NT_AUXV, hc_text_get(&contents), contents.length);
}

// Three numbers, then the details, which are aligned to the subject's word and not to ours.
static void add_signal(const struct writer *writer)
{
	const uint8_t *ours = (const uint8_t *)writer->subject->signal;
	size_t details_at = offsetof(siginfo_t, si_addr), numbers = 3 * sizeof(int);
	uint8_t note[sizeof(siginfo_t)] = {0};

	memcpy(note, ours, numbers);
	memcpy(note + hc_align_up(numbers, writer->arch->word), ours + details_at,
	       writer->arch->word == sizeof(void *) ? sizeof(note) - details_at : 2 * sizeof(int));
	add_note(writer->out, "CORE", NT_SIGINFO, note, sizeof(note));
}

static void add_files(const struct writer *writer, const hc_areas *areas)
{
	HC_AUTO_TEXT note = {0}, paths = {0};
	unsigned word = writer->arch->word;
	size_t count = 0;

	HC_EACH(area, areas)
		count += area->has_file;
	add_word(&note, count, word);
	add_word(&note, HC_PAGE, word);
	HC_EACH(area, areas) {
		if (!area->has_file)
			continue;
		add_word(&note, area->range.start, word);
		add_word(&note, area->range.end, word);
		add_word(&note, area->offset / HC_PAGE, word);
		hc_text_append(&paths, area->name, strlen(area->name) + 1);
	}
	hc_text_append(&note, hc_text_get(&paths), paths.length);
	add_note(writer->out, "CORE", NT_FILE, note.chars, note.length);
}

static void add_residency(struct hc_text *out, const hc_ranges *resident)
{
	HC_FREE struct hc_resident_run *runs = hc_alloc(resident->count + 1, sizeof(*runs));
	uint64_t bytes = 0;

	for (size_t i = 0; i < resident->count; i++) {
		runs[i] = (struct hc_resident_run){resident->items[i], bytes};
		bytes += hc_range_size(resident->items[i]);
	}
	add_note(out, HC_NOTE_OWNER, HC_NOTE_RESIDENT, runs, resident->count * sizeof(*runs));
}

static void add_kernel_pointers(const struct writer *writer)
{
	HC_FREE_VEC hc_held_values held = {0};

	if (hc_kernel_pointers_find(writer->subject, &held))
		add_note(writer->out, HC_NOTE_OWNER, HC_NOTE_HELD, held.items,
			 held.count * sizeof(*held.items));
}

struct hc_error *hc_describe(const struct hc_subject *subject, const struct hc_machine *machine,
			     const struct hc_plan *plan, struct hc_text *out)
{
	struct writer writer = {subject, machine, hc_machine_arch(machine), out};
	pid_t first = subject->threads.items[0];
	struct hc_task_status status;

	if (!hc_proc_status(first, &status))
		return hc_capture_error_gone();
	add_process(&writer, first, &status);
	HC_EACH(tid, &subject->threads) {
		if (hc_limit_is_reached(hc_pause_limit(subject->pause)))
			return hc_limit_error(hc_pause_limit(subject->pause));
		if (!add_thread(&writer, *tid))
			return hc_capture_error_gone();
		if (*tid == first && subject->signal)
			add_signal(&writer);
	}
	add_files(&writer, &plan->areas);
	add_residency(out, &plan->resident);
	add_kernel_pointers(&writer);
	add_note(out, HC_NOTE_OWNER, HC_NOTE_DATE, &(uint64_t){hc_date_now()}, sizeof(uint64_t));
	if (subject->exits) {
		struct hc_exit_note note = {.tid = status.inner_tid};
		note.is_unwound = hc_exit_caller_find(first, machine, note.registers);
		add_note(out, HC_NOTE_OWNER, HC_NOTE_EXIT, &note, sizeof(note));
	}
	return NULL;
}

void hc_describe_unread(const struct hc_plan *plan, struct hc_text *out)
{
	add_note(out, HC_NOTE_OWNER, HC_NOTE_UNREAD, plan->unread.items,
		 plan->unread.count * sizeof(*plan->unread.items));
}
