// A thread may be borrowed where the program itself could have called dlopen(). Its whole stack has
// to be known for that, and to be, innermost first:
//
//   [a plain wait or transfer in the C library]  the program's frames  the C library's start-up
//
// Any other frame of the C library, the loader or the allocator rules it out. That covers malloc,
// most of stdio, fork, constructors, exit handlers and signal handlers, and needs no internal
// symbol.
#include "capture/recording/judge.h"

#include "capture/continuation.h"
#include "capture/recording/borrow.h"

#include <heapcore/core/mem.h>

#include <string.h>

enum {
	START_UP_FRAMES = 2,
	READ = 0,
	FUTEX = 202,
	FUTEX_OPERATION = 0x7f,
	FUTEX_WAIT_WITH_DEADLINE = 9, // glibc's own locks use the plain wait
};

#define GET_RSEQ_CONFIGURATION ((enum __ptrace_request)0x420f) // older headers lack it

// malloc, fork and the loader make none of these system calls, and of stdio only pclose() does.
static const int waits[] = {
	7,   // poll
	23,  // select
	34,  // pause
	35,  // nanosleep
	43,  // accept
	61,  // wait4
	65,  // semop
	70,  // msgrcv
	128, // rt_sigtimedwait
	130, // rt_sigsuspend
	219, // restart_syscall
	220, // semtimedop
	230, // clock_nanosleep
	232, // epoll_wait
	247, // waitid
	270, // pselect6
	271, // ppoll
	281, // epoll_pwait
	288, // accept4
	441, // epoll_pwait2
};
static const char *const closing_functions[] = {"pclose", "fclose"};
// They make the calls of these, so the program has to have called the function itself.
static const char *const plain_functions[] = {
	"read",
	"readv",
	"pread64",
	"recv",
	"recvfrom",
	"recvmsg",
	"recvmmsg",
	"write",
	"writev",
	"pwrite64",
	"send",
	"sendto",
	"sendmsg",
	"sendfile",
	"connect",
	"syscall",
	"sched_yield",
	"pthread_join",
	"pthread_cond_wait",
	"pthread_cond_timedwait",
	"sem_wait",
	"sem_timedwait",
	"pthread_timedjoin_np",
	"__pthread_timedjoin_ex",
};
// While one of these waits for input, it holds only its stream's lock, which the loader never
// takes. The last four are what is left on the stack where the others end in a tail call.
static const char *const input_functions[] = {
	"fgets",
	"fgets_unlocked",
	"__fgets_chk",
	"__fgets_unlocked_chk",
	"getc",
	"fgetc",
	"getchar",
	"getdelim",
	"fread",
	"fread_unlocked",
	"__fread_chk",
	"__fread_unlocked_chk",
	"scanf",
	"fscanf",
	"__isoc99_scanf",
	"__isoc99_fscanf",
	"__isoc23_scanf",
	"__isoc23_fscanf",
	"__uflow",
	"__underflow",
	"_IO_default_uflow",
	"_IO_file_underflow",
};
static const char *const forking_functions[] = {"fork", "_Fork", "__register_atfork"};

struct hc_judge {
	const struct hc_survey *survey;
	struct hc_stack_walker *walker;
	hc_ranges plain_code, input_code, closing_code, forking_code;
	struct hc_range start_up;
	struct hc_walked_stack stack; // of the thread in hand
};

// With all their versions.
static void add_functions(const struct hc_survey *survey, const char *const *names, size_t count,
			  hc_ranges *out)
{
	HC_EACH(library, &survey->libraries) {
		if (library != survey->libc && !hc_is_part_of_libc(library->file))
			continue;
		HC_EACH(symbol, &library->symbols) {
			uint64_t start = library->base + symbol->st_value;
			for (size_t i = 0; i < count && symbol->st_shndx != SHN_UNDEF; i++)
				if (!strcmp(hc_loaded_symbol_name(library, symbol), names[i]))
					HC_PUSH(out, {start, start + symbol->st_size});
		}
	}
	hc_ranges_normalize(out);
}

struct hc_judge *hc_judge_create(const struct hc_survey *survey)
{
	struct hc_judge *judge = HC_NEW(struct hc_judge);

	judge->survey = survey;
	judge->walker = hc_stack_walker_create(survey);
	judge->start_up = hc_loaded_range(survey->libc, "__libc_start_main");
	add_functions(survey, plain_functions, HC_LENGTH(plain_functions), &judge->plain_code);
	add_functions(survey, input_functions, HC_LENGTH(input_functions), &judge->input_code);
	add_functions(survey, closing_functions, HC_LENGTH(closing_functions),
		      &judge->closing_code);
	add_functions(survey, forking_functions, HC_LENGTH(forking_functions),
		      &judge->forking_code);
	return judge;
}

void hc_judge_destroy(struct hc_judge *judge)
{
	if (!judge)
		return;
	hc_stack_walker_destroy(judge->walker);
	free(judge->plain_code.items);
	free(judge->input_code.items);
	free(judge->closing_code.items);
	free(judge->forking_code.items);
	free(judge->stack.frames.items);
	free(judge);
}

static uint64_t pc_at(const struct hc_judge *judge, size_t depth)
{
	return judge->stack.frames.items[depth].pc;
}

static bool is_system_frame(const struct hc_judge *judge, size_t depth)
{
	const struct hc_area *area = HC_RANGE_FIND(&judge->survey->areas, pc_at(judge, depth));

	return area && hc_survey_is_system_file(judge->survey, area->name);
}

// The number of frames before the start-up code; 0 unless the thread is on the stack that it began
// with. glibc keeps a thread's descriptor at the top of that.
static size_t count_own_frames(const struct hc_judge *judge,
			       const struct hc_x86_registers *registers)
{
	const struct hc_area *area = HC_RANGE_FIND(&judge->survey->areas, registers->rsp);
	size_t count = judge->stack.frames.count;

	if (!area || count <= START_UP_FRAMES)
		return 0;
	if (!strcmp(area->name, "[stack]"))
		for (size_t depth = count - START_UP_FRAMES; depth < count; depth++)
			if (hc_range_has(judge->start_up, pc_at(judge, depth)))
				return depth - is_system_frame(judge, depth - 1);
	bool is_own = judge->stack.is_whole && registers->fs_base > registers->rsp &&
		      hc_range_has(area->range, registers->fs_base);
	return is_own && is_system_frame(judge, count - 1) && is_system_frame(judge, count - 2)
		       ? count - START_UP_FRAMES
		       : 0;
}

// `outermost` is the last of the innermost frames that are the system's.
static bool is_plain_call(const struct hc_judge *judge, const struct hc_x86_registers *registers,
			  size_t outermost)
{
	const struct hc_survey *survey = judge->survey;

	for (size_t depth = 0; depth <= outermost; depth++) {
		const char *file = HC_RANGE_FIND(&survey->areas, pc_at(judge, depth))->name;
		if (strcmp(file, survey->libc->file) != 0 && !hc_is_part_of_libc(file))
			return false;
	}
	for (size_t i = 0; i < HC_LENGTH(waits); i++)
		if (registers->call == waits[i])
			return !HC_RANGE_FIND(&judge->closing_code, pc_at(judge, outermost));
	if (registers->call == READ && HC_RANGE_FIND(&judge->input_code, pc_at(judge, outermost)))
		return true;
	return registers->call >= 0 &&
	       ((registers->call == FUTEX &&
		 (registers->rsi & FUTEX_OPERATION) == FUTEX_WAIT_WITH_DEADLINE) ||
		HC_RANGE_FIND(&judge->plain_code, pc_at(judge, outermost)));
}

// The kernel would not restart it, since it would see the thread leave from elsewhere.
static bool may_be_in_restartable_sequence(const struct hc_judge *judge, pid_t tid)
{
	struct {
		uint64_t address;
		uint32_t size, signature, flags, padding;
	} area = {0};
	uint64_t sequence = 0;

	if (ptrace(GET_RSEQ_CONFIGURATION, tid, sizeof(area), &area) > 0 && area.address)
		hc_reader_read(&judge->survey->reader, area.address + 8, &sequence,
			       sizeof(sequence));
	return sequence;
}

static const char *find_obstacle(const struct hc_judge *judge,
				 const struct hc_x86_registers *registers)
{
	size_t own = count_own_frames(judge, registers), depth = 0;

	for (size_t i = 1; i < judge->stack.frames.count; i++)
		if (judge->stack.frames.items[i].is_interrupted)
			return "in a signal handler";
	if (!own)
		return "on a coroutine's stack, or in code without unwind information";
	while (depth < own && is_system_frame(judge, depth))
		depth++;
	if (depth == own || (depth && !is_plain_call(judge, registers, depth - 1)))
		return "inside the C library, as in malloc or stdio";
	for (; depth < own; depth++)
		if (is_system_frame(judge, depth))
			return "in a function that the C library or the loader has called";
	return NULL;
}

static enum hc_standing find_standing(const struct hc_judge *judge,
				      const struct hc_x86_registers *registers, bool is_waiting)
{
	size_t own = count_own_frames(judge, registers);
	enum hc_standing standing = HC_STANDS_ASIDE;

	for (size_t depth = 0; depth < judge->stack.frames.count; depth++) {
		struct hc_walked_frame frame = judge->stack.frames.items[depth];
		if (HC_RANGE_FIND(&judge->forking_code, frame.pc))
			return HC_MUST_MOVE_ON;
		HC_EACH(entry, &judge->survey->entry_points)
			if (frame.pc - entry->code.start - frame.is_interrupted < HCR_JUMP_SIZE - 1)
				return HC_MUST_MOVE_ON;
		if (!is_waiting && (!own || depth < own) && is_system_frame(judge, depth))
			standing = HC_MAY_HOLD_LOCKS;
	}
	return standing;
}

struct hc_thread_verdict hc_judge_thread(struct hc_judge *judge, pid_t tid)
{
	struct hc_x86_registers actual, shown;

	if (!hc_x86_registers_read(tid, &actual))
		return (struct hc_thread_verdict){HC_MUST_MOVE_ON, false, "ending"};
	shown = actual;
	hc_continuation_hide(tid, &shown);
	hc_stack_walk(judge->walker, &shown, &judge->stack);

	struct hc_thread_verdict verdict = {.is_waiting = hc_x86_is_waiting(&actual),
					    .obstacle = find_obstacle(judge, &shown)};
	const struct hc_area *stack = HC_RANGE_FIND(&judge->survey->areas, actual.rsp);
	if (!verdict.obstacle && (!stack || !(stack->flags & HC_WRITE) ||
				  actual.rsp - stack->range.start < HC_BORROWED_STACK))
		verdict.obstacle = "at the end of its stack";
	if (!verdict.obstacle && actual.call < 0 && may_be_in_restartable_sequence(judge, tid))
		verdict.obstacle = "in a restartable sequence";
	if (verdict.obstacle)
		verdict.standing = find_standing(judge, &shown, verdict.is_waiting);
	return verdict;
}
