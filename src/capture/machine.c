#include "capture/machine.h"

#include "capture/proc.h"

#include <heapcore/core/mem.h>

#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
	LARGEST_GENERAL_SET = 512
};

static const struct hc_machine machines[] = {
#if defined(__x86_64__)
	{
		.elf_machine = EM_X86_64,
		.word = 8,
		.general_size = 27 * 8,
		.other_sets = {{"CORE", NT_FPREGSET}, {"LINUX", NT_X86_XSTATE}},
		.call_register = 15,
		.calls = {.exit = 60, .exit_group = 231, .execve = 59, .execveat = 322},
		.exit_marks = {{"\xba\1\0\0\0", 5}, {"\xb9\1\0\0\0", 5}}, // mov $1 to edx, ecx
	},
#endif
#if defined(__x86_64__) || defined(__i386__)
	{
		.elf_machine = EM_386,
		.word = 4,
		.general_size = 17 * 4,
		.other_sets = {{"CORE", NT_FPREGSET},
			       {"LINUX", NT_PRXFPREG},
			       {"LINUX", NT_X86_XSTATE},
			       {"LINUX", NT_386_TLS}},
		.call_register = 11,
		.calls = {.exit = 1, .exit_group = 252, .execve = 11, .execveat = 358},
		.exit_marks = {{"\x6a\1\x6a\1", 4}}, // push $1, twice
	},
#elif defined(__aarch64__)
	{
		.elf_machine = EM_AARCH64,
		.word = 8,
		.general_size = 34 * 8,
		.other_sets = {{"CORE", NT_FPREGSET},
			       {"LINUX", NT_ARM_TLS},
			       {"LINUX", NT_ARM_PAC_MASK}},
		.call_register = 8,
		.calls = {.exit = 93, .exit_group = 94, .execve = 221, .execveat = 281},
		.exit_marks = {{"\x22\0\x80\x52", 4}, {"\x23\0\x80\x52", 4}}, // mov #1 to w2, w3
	},
#endif
	{0},
};

size_t hc_machine_read_set(pid_t tid, uint32_t type, void *out, size_t room)
{
	struct iovec set = {out, room};

	return ptrace(PTRACE_GETREGSET, tid, (uintptr_t)type, &set) ? 0 : set.iov_len;
}

static const struct hc_machine *read_general(pid_t tid, uint8_t registers[LARGEST_GENERAL_SET])
{
	size_t size = hc_machine_read_set(tid, NT_PRSTATUS, registers, LARGEST_GENERAL_SET);

	for (const struct hc_machine *machine = machines; machine->word; machine++)
		if (machine->general_size == size)
			return machine;
	return NULL;
}

const struct hc_machine *hc_machine_of(pid_t tid)
{
	uint8_t registers[LARGEST_GENERAL_SET];

	return read_general(tid, registers);
}

static enum hc_call kind_of_call(const struct hc_machine *machine, int number)
{
	if (number == machine->calls.exit)
		return HC_CALL_EXIT_THREAD;
	if (number == machine->calls.exit_group)
		return HC_CALL_EXIT_PROCESS;
	if (number == machine->calls.execve || number == machine->calls.execveat)
		return HC_CALL_EXEC;
	return HC_CALL_OTHER;
}

enum hc_call hc_machine_call_of_stopped(pid_t tid)
{
	uint8_t registers[LARGEST_GENERAL_SET];
	const struct hc_machine *machine = read_general(tid, registers);

	if (!machine)
		return HC_CALL_OTHER;
	int number = (int)hc_load(registers + machine->call_register * machine->word, 4);
	// x8 may hold any number outside a call, so aarch64 has a set that says which is under way.
	if (machine->elf_machine == EM_AARCH64)
		hc_machine_read_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
	return kind_of_call(machine, number);
}

enum hc_call hc_machine_call_of_sleeping(const struct hc_machine *machine, pid_t tid)
{
	HC_AUTO_TEXT contents = {0};
	int number;

	if (!hc_proc_read(tid, "syscall", &contents) ||
	    sscanf(hc_text_get(&contents), "%d", &number) != 1)
		return HC_CALL_OTHER;
	return kind_of_call(machine, number);
}
