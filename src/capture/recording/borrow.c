#include "capture/recording/borrow.h"

#include "capture/continuation_code.h"
#include "capture/recording/borrow_code.h"
#include "capture/recording/registers.h"

#include <heapcore/core/mem.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	RED_ZONE = 128,
	CALL_SIZE = 2, // of the instruction, by which the kernel sets a thread back
	CALL_STOP = SIGTRAP | 0x80,
	PLAIN_STOP = PTRACE_EVENT_STOP << 8 | SIGTRAP,

	OPEN = 2,
	FUTEX = 202,
	OPENAT = 257,
	MEMFD_CREATE = 319,
	FUTEX_OPERATION = 0x7f,
	FUTEX_WAKE = 1,
};

// One call under way.
struct errand {
	struct hc_borrowed_thread *thread;
	struct hc_remote_call call;
	struct hc_x86_registers original;
	uint64_t frame_at;
	bool has_blocked_signals, is_in_call;
	struct hc_x86_registers opening; // as open() was entered; all zeros at other times
};

bool hc_write_code(const struct hc_survey *survey, pid_t tid, uint64_t address, const void *bytes,
		   size_t size)
{
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word;
		if (!hc_reader_read(&survey->reader, address + at, &word, sizeof(word)))
			return false;
		uint64_t before = word;
		memcpy(&word, (const uint8_t *)bytes + at, HC_MIN(size - at, sizeof(word)));
		if (word != before &&
		    ptrace(PTRACE_POKEDATA, tid, (uintptr_t)(address + at), (uintptr_t)word))
			return false;
	}
	return true;
}

// What is left of the last page of a module's code. The vDSO goes on to its section headers, and
// its end is kept for continuations.
static struct hc_range spare_code(const struct hc_survey *survey, const struct hc_area *first)
{
	Elf64_Ehdr file;
	Elf64_Phdr segment;

	if (!hc_reader_read(&survey->reader, first->range.start, &file, sizeof(file)) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_type != ET_DYN)
		return (struct hc_range){0};
	if (first->is_vdso)
		return (struct hc_range){
			first->range.start + file.e_shoff + file.e_shnum * sizeof(Elf64_Shdr),
			file.e_shoff ? first->range.end - hc_continuation_code().size : 0};
	for (size_t i = 0; i < file.e_phnum; i++) {
		uint64_t at = first->range.start + file.e_phoff + i * sizeof(segment);
		if (!hc_reader_read(&survey->reader, at, &segment, sizeof(segment)))
			break;
		uint64_t end = first->range.start + segment.p_vaddr + segment.p_memsz;
		const struct hc_area *code = HC_RANGE_FIND(&survey->areas, end);
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && code &&
		    code->flags == (HC_READ | HC_EXECUTE) && code->range.end - end < HC_PAGE)
			return (struct hc_range){end, code->range.end};
	}
	return (struct hc_range){0};
}

// An earlier visit may have left the routine there, or a part of it.
static bool is_free_for_routine(const struct hc_survey *survey, uint64_t address)
{
	struct hc_borrow_code code = hc_borrow_code();
	HC_FREE uint8_t *present = hc_alloc(1, code.size);

	if (!hc_reader_read(&survey->reader, address, present, code.size))
		return false;
	for (size_t at = 0; at < code.size; at++)
		if (present[at] && present[at] != code.bytes[at])
			return false;
	return true;
}

// The vDSO has room on most kernels. The other system files are never unloaded either.
static uint64_t find_place_for_routine(const struct hc_survey *survey, bool in_vdso)
{
	size_t size = hc_borrow_code().size;

	HC_EACH(area, &survey->areas) {
		if (area->offset || area->is_vdso != in_vdso ||
		    !hc_survey_is_system_file(survey, area->name))
			continue;
		struct hc_range spare = spare_code(survey, area);
		if (hc_range_size(spare) >= size && is_free_for_routine(survey, spare.end - size))
			return spare.end - size;
	}
	return 0;
}

struct hc_error *hc_borrow_prepare(struct hc_borrowed_thread *thread)
{
	const struct hc_survey *survey = thread->survey;
	struct hc_borrow_code code = hc_borrow_code();

#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx"))
		return hc_error_new(
			"heapcore cannot save a thread's state on a processor without AVX");
#endif
	thread->routine =
		find_place_for_routine(survey, true) ?: find_place_for_routine(survey, false);
	if (!thread->routine)
		return hc_error_new("it has no room for %zu bytes of code", code.size);
	if (!hc_write_code(survey, thread->tid, thread->routine, code.bytes, code.size) ||
	    ptrace(PTRACE_SETOPTIONS, thread->tid, NULL, (uintptr_t)PTRACE_O_TRACESYSGOOD))
		return hc_error_errno("cannot write to its code");
	return NULL;
}

static int64_t dlerror_offset(const struct hc_loaded_library *libc)
{
	const Elf64_Sym *state = hc_loaded_symbol(libc, "__libc_dlerror_result");
	const Elf64_Sym *number = hc_loaded_symbol(libc, "errno");

	return state && number ? (int64_t)(state->st_value - number->st_value) : 0;
}

static uint64_t setback_of(const struct hc_x86_registers *registers)
{
	return hc_x86_is_waiting(registers) ? CALL_SIZE : 0;
}

// A waiting thread enters as if the routine had made its system call. So the kernel still decides
// between a restart and EINTR, and picks the call to restart with.
static bool enter_routine(const struct errand *errand)
{
	struct hc_x86_registers registers = errand->original;

	registers.rsp = errand->frame_at;
	registers.rip = errand->thread->routine + setback_of(&registers);
	return hc_x86_registers_write(errand->thread->tid, registers);
}

static bool write_frame(const struct errand *errand)
{
	const struct hc_borrowed_thread *thread = errand->thread;
	struct hc_x86_registers registers = errand->original;
	uint64_t setback = setback_of(&registers);
	int64_t restart = setback ? (int64_t)registers.rax : HC_RESTART_ALWAYS;
	struct hc_borrow_frame frame = {
		.function = errand->call.function,
		.errno_location = hc_loaded_range(thread->survey->libc, "__errno_location").start,
		.dlerror_offset = dlerror_offset(thread->survey->libc),
		.dlerror_state = thread->dlerror_state,
		.is_interruptible = restart != HC_RESTART_ALWAYS,
		.restart_flag = restart == HC_RESTART_IF_WANTED ? SA_RESTART : 0,
		.signals = UINT64_MAX,
		.resume_pc = registers.rip - setback,
		.interrupted_pc = registers.rip};

	memcpy(frame.arguments, errand->call.arguments, sizeof(frame.arguments));
	if (errand->call.path) {
		snprintf(frame.text, sizeof(frame.text), "%s", errand->call.path);
		frame.arguments[0] = errand->frame_at + offsetof(struct hc_borrow_frame, text);
	}
	return hc_survey_write(thread->survey, errand->frame_at, &frame, sizeof(frame));
}

// The status of the thread's next stop; 0 where it is gone, or the pause has lasted too long.
static int await_stop(const struct hc_borrowed_thread *thread)
{
	const struct hc_limit *limit = &thread->pause->limit;

	for (unsigned tried = 0;; tried++) {
		siginfo_t event = {0};
		if (waitid(P_PID, thread->tid, &event,
			   WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
			return 0;
		if (event.si_pid)
			return event.si_code == CLD_TRAPPED ? event.si_status : 0;
		if (hc_clock() - limit->start > limit->seconds)
			return 0;
		hc_freeze_nap(tried);
	}
}

static void release_others(struct hc_borrowed_thread *thread)
{
	struct hc_pause *pause = thread->pause;

	HC_EACH(tid, &pause->threads)
		if (*tid != thread->tid)
			hc_freeze_release(*tid, &pause->mender);
	pause->threads.items[0] = thread->tid;
	pause->threads.count = 1;
	thread->do_others_run = true;
}

static bool is_own_path(const struct errand *errand, uint64_t address)
{
	char text[HC_BORROW_TEXT_SIZE];
	size_t size = errand->call.path ? strlen(errand->call.path) + 1 : 0;

	return size && size <= sizeof(text) &&
	       hc_reader_read(&errand->thread->survey->reader, address, text, size) &&
	       !memcmp(text, errand->call.path, size);
}

// The loader's open() becomes memfd_create(), so the process needs neither a file nor /proc.
static void on_call_entry(struct errand *errand, struct hc_x86_registers registers)
{
	uint64_t path = registers.call == OPEN ? registers.rdi : registers.rsi;

	if (registers.call == FUTEX && (registers.rsi & FUTEX_OPERATION) != FUTEX_WAKE)
		release_others(errand->thread);
	if ((registers.call == OPEN || registers.call == OPENAT) && is_own_path(errand, path)) {
		errand->opening = registers;
		registers.call = MEMFD_CREATE;
		registers.rdi = path;
		registers.rsi = MFD_CLOEXEC;
		hc_x86_registers_write(errand->thread->tid, registers);
	}
}

// The ELF magic goes last: the loader rejects a file without it, but would crash on half of one.
static void fill_file(const struct errand *errand, int remote_fd)
{
	const struct hc_text *contents = errand->call.contents;
	HC_FREE char *path = hc_format("/proc/%d/fd/%d", errand->thread->tid, remote_fd);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	size_t rest = contents->length - SELFMAG;

	if (fd < 0)
		return;
	bool is_filled = pwrite(fd, contents->chars + SELFMAG, rest, SELFMAG) == (ssize_t)rest &&
			 pwrite(fd, contents->chars, SELFMAG, 0) == SELFMAG;
	(void)is_filled; // if not, dlerror() says so
	close(fd);
}

static void on_call_exit(struct errand *errand, struct hc_x86_registers registers)
{
	if (!errand->opening.rip)
		return;
	errand->opening.rax = registers.rax;
	hc_x86_registers_write(errand->thread->tid, errand->opening);
	errand->opening = (struct hc_x86_registers){0};
	if ((int64_t)registers.rax >= 0)
		fill_file(errand, (int)registers.rax);
}

// True where the work is done, or a signal came before it began. The thread is then in a stop like
// the one that it began in: there, the kernel has yet to deliver signals and to restart the call.
static bool follow(struct errand *errand)
{
	const struct hc_borrowed_thread *thread = errand->thread;
	struct hc_borrow_code code = hc_borrow_code();
	struct hc_x86_registers registers;

	while (!ptrace(PTRACE_SYSCALL, thread->tid, NULL, NULL)) {
		int stop = await_stop(thread);
		if (stop == PLAIN_STOP)
			continue;
		if (stop != CALL_STOP || !hc_x86_registers_read(thread->tid, &registers))
			return stop && !errand->has_blocked_signals;
		errand->has_blocked_signals = true; // that is the first call
		errand->is_in_call = !errand->is_in_call;
		if (errand->is_in_call) {
			on_call_entry(errand, registers);
		} else if (registers.rip != thread->routine + code.after_work) {
			on_call_exit(errand, registers);
		} else {
			ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
			ptrace(PTRACE_CONT, thread->tid, NULL, NULL);
			return await_stop(thread);
		}
	}
	return false;
}

// The mask and the registers cannot be set in one step. By way of the routine's start, the thread
// is sound after each.
static bool take_back(const struct errand *errand, const struct hc_borrow_frame *frame)
{
	pid_t tid = errand->thread->tid;

	if (frame->is_over && (!enter_routine(errand) ||
			       ptrace(PTRACE_SETSIGMASK, tid, sizeof(frame->mask), &frame->mask)))
		return false;
	return hc_x86_registers_write(tid, errand->original);
}

// The end of the tracing thread frees it, at whichever stop it is in by then.
static void leave_thread(struct hc_borrowed_thread *thread)
{
	release_others(thread);
	thread->pause->threads.count = 0;
}

bool hc_borrow_call(struct hc_borrowed_thread *thread, struct hc_remote_call call, uint64_t *result)
{
	const struct hc_survey *survey = thread->survey;
	struct errand errand = {.thread = thread, .call = call};
	uint8_t dead_stack[HC_BORROWED_STACK - RED_ZONE];
	struct hc_borrow_frame frame = {0};

	if (await_stop(thread) != PLAIN_STOP ||
	    !hc_x86_registers_read(thread->tid, &errand.original))
		return false;
	uint64_t dead_at = errand.original.rsp - HC_BORROWED_STACK;
	errand.frame_at = errand.original.rsp - RED_ZONE - sizeof(frame);
	if (!hc_reader_read(&survey->reader, dead_at, dead_stack, sizeof(dead_stack)) ||
	    !write_frame(&errand) || !enter_routine(&errand))
		return false;
	if (!follow(&errand) ||
	    !hc_reader_read(&survey->reader, errand.frame_at, &frame, sizeof(frame)) ||
	    !take_back(&errand, &frame)) {
		leave_thread(thread);
		return false;
	}
	// Copies of registers that stayed there could hide a leak later.
	hc_survey_write(survey, dead_at, dead_stack, sizeof(dead_stack));
	thread->dlerror_state = frame.dlerror_state;
	*result = frame.result;
	return frame.has_run;
}
