// At its end a thread's stack is, innermost first:
//
//   [vDSO]  _exit  [[__run_exit_handlers]  exit]  caller ...  __libc_start_main  _start
//
// The frames up to `exit` lie where the program's own have been, and have slots that they never
// wrote, so they often hold a lost pointer. They also hold the caller's preserved registers, which
// are true roots. Unwinding tells the two apart. It is done here, while the binaries are certain
// to be at hand, so that the core gives the same answer anywhere. It needs only .eh_frame, which
// stripping leaves. In doubt, more frames are kept: that can hide a leak, but never invents one.
#include "capture/exit_caller.h"

#include "capture/no_debug_file.h"
#include "capture/proc.h"
#include "capture/reader.h"

#include <heapcore/util/files.h>

#include <elfutils/libdwfl.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_FRAMES = 8,
	EXIT_SIZE = 32 // the part of exit() before its call
};

struct frame {
	uint64_t pc;
	Dwfl_Module *module;
	const char *function; // NULL where no symbol covers it
	uint64_t registers[HC_MAX_REGISTERS];
};

struct trace {
	const struct hc_machine *machine;
	const struct hc_arch *arch;
	struct hc_reader reader;
	struct frame frames[MOST_FRAMES];
	size_t count;
};

static int find_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	const struct trace *trace = *user;

	if (name[0] == '/') { // it may have mounts of its own
		HC_FREE char *inside = hc_format("/proc/%d/root%s", trace->reader.tid, name);
		int fd = hc_open_regular(inside);
		if (fd >= 0)
			return fd;
	}
	return dwfl_linux_proc_find_elf(module, user, name, base, path, elf);
}

static int hand_over_trace(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			   void *trace)
{
	(void)module, (void)name, (void)base;
	*user = trace;
	return DWARF_CB_OK;
}

static const char *function_at(Dwfl_Module *module, uint64_t pc)
{
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name =
		module ? dwfl_module_addrinfo(module, pc, &offset, &symbol, NULL, NULL, NULL)
		       : NULL;

	return name && offset < symbol.st_size ? name : NULL;
}

static int add_frame(Dwfl_Frame *state, void *context)
{
	struct trace *trace = context;
	struct frame *frame = &trace->frames[trace->count];
	const struct hc_arch *arch = trace->arch;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(state, &pc, NULL))
		return DWARF_CB_ABORT;
	// libdw calls a register unknown that a frame merely left alone.
	if (trace->count)
		*frame = frame[-1];
	frame->pc = pc;
	frame->module = dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(state)), pc - 1);
	frame->function = function_at(frame->module, pc - 1);
	for (unsigned number = 0; number < arch->dwarf_count; number++) {
		unsigned index = arch->dwarf_registers[number];
		Dwarf_Word value;
		if ((arch->preserved >> index & 1 || index == arch->sp) &&
		    !dwfl_frame_reg(state, number, &value))
			frame->registers[index] = value;
	}
	if (trace->count && frame->registers[arch->sp] < frame[-1].registers[arch->sp])
		return DWARF_CB_ABORT;
	return ++trace->count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static bool is_named(const struct trace *trace, size_t index, const char *name)
{
	const char *function = index < trace->count ? trace->frames[index].function : NULL;

	// A full symbol table adds the version: quick_exit@@GLIBC_2.24.
	return function && strcspn(function, "@") == strlen(name) && hc_starts_with(function, name);
}

static bool is_unnamed_in_same_module(const struct trace *trace, size_t index)
{
	return index < trace->count && !trace->frames[index].function &&
	       trace->frames[index].module == trace->frames[index - 1].module;
}

// For a static program without symbols.
static bool looks_like_exit(const struct trace *trace, size_t index)
{
	uint8_t code[EXIT_SIZE];

	if (!is_unnamed_in_same_module(trace, index) ||
	    !is_unnamed_in_same_module(trace, index - 1) ||
	    !hc_reader_read(&trace->reader, trace->frames[index].pc - EXIT_SIZE, code, EXIT_SIZE))
		return false;
	for (size_t i = 0; i < HC_EXIT_MARKS && trace->machine->exit_marks[i].size; i++)
		if (!memmem(code, EXIT_SIZE, trace->machine->exit_marks[i].bytes,
			    trace->machine->exit_marks[i].size))
			return false;
	return true;
}

static bool is_exit(const struct trace *trace, size_t index)
{
	return is_named(trace, index, "exit") || is_named(trace, index, "quick_exit") ||
	       is_named(trace, index, "__new_quick_exit");
}

// Once main has returned, the C library's start-up frames hold only what constructors left.
static size_t skip_start_up(const struct trace *trace, size_t caller)
{
	if (is_named(trace, caller, "__libc_start_call_main") ||
	    (is_unnamed_in_same_module(trace, caller) &&
	     is_named(trace, caller + 1, "__libc_start_main")))
		caller++;
	bool starts = is_named(trace, caller, "__libc_start_main") ||
		      is_named(trace, caller, "__libc_start_main_impl");
	return starts && caller + 1 < trace->count ? caller + 1 : caller;
}

static size_t first_live_frame(const struct trace *trace)
{
	size_t call = is_named(trace, 0, "__kernel_vsyscall");

	if (trace->frames[call].function && !is_named(trace, call, "_exit") &&
	    !is_named(trace, call, "_Exit") && !is_named(trace, call, "syscall"))
		return call; // the program makes the system call itself
	if (is_exit(trace, call + 1))
		return skip_start_up(trace, call + 2);
	if (is_exit(trace, call + 2) || looks_like_exit(trace, call + 2))
		return skip_start_up(trace, call + 3);
	return call + 1;
}

bool hc_exit_caller_find(pid_t tid, const struct hc_machine *machine,
			 uint64_t registers[HC_MAX_REGISTERS])
{
	static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
						 .find_debuginfo = hc_find_no_debug_file};
	struct trace trace = {.machine = machine,
			      .arch = hc_machine_arch(machine),
			      .reader = {tid, hc_proc_open(tid, "mem")}};
	Dwfl *dwfl = dwfl_begin(&callbacks);

	if (dwfl && !dwfl_linux_proc_report(dwfl, tid) && !dwfl_report_end(dwfl, NULL, NULL) &&
	    !dwfl_getmodules(dwfl, hand_over_trace, &trace, 0) &&
	    !dwfl_linux_proc_attach(dwfl, tid, true))
		dwfl_getthread_frames(dwfl, tid, add_frame, &trace);
	size_t live = first_live_frame(&trace);
	if (live < trace.count)
		memcpy(registers, trace.frames[live].registers,
		       sizeof(trace.frames[live].registers));
	dwfl_end(dwfl);
	close(trace.reader.fd);
	return live < trace.count;
}
