// A traced thread's registers, and the calls that end it, on each kind of processor.
#pragma once

#include <heapcore/core/arch.h>

#include <sys/types.h>

enum {
	HC_LARGEST_REGISTER_SET = 64 << 10,
	HC_EXIT_MARKS = 2
};

struct hc_register_set {
	const char *owner; // of its note; NULL ends a list
	uint32_t type;
};

struct hc_machine {
	uint16_t elf_machine;
	unsigned word;
	unsigned general_size; // of the general registers, which tells a 32-bit process
	struct hc_register_set other_sets[5];

	unsigned call_register; // holds the number of the system call under way
	struct {
		int exit, exit_group, execve, execveat;
	} calls;

	// Instructions with which glibc's exit() passes `true` twice to __run_exit_handlers().
	struct {
		const char *bytes;
		unsigned size;
	} exit_marks[HC_EXIT_MARKS];
};

enum hc_call {
	HC_CALL_OTHER,
	HC_CALL_EXIT_THREAD,
	HC_CALL_EXIT_PROCESS,
	HC_CALL_EXEC
};

// These need the thread to be stopped, and traced by the calling one.

// NULL for a kind of process that is not supported.
const struct hc_machine *hc_machine_of(pid_t tid);
// The set's size, or 0 where the thread has no such set.
size_t hc_machine_read_set(pid_t tid, uint32_t type, void *out, size_t room);
enum hc_call hc_machine_call_of_stopped(pid_t tid);

// For a thread that is asleep in the kernel.
enum hc_call hc_machine_call_of_sleeping(const struct hc_machine *machine, pid_t tid);

static inline const struct hc_arch *hc_machine_arch(const struct hc_machine *machine)
{
	return hc_arch_find(machine->elf_machine, machine->word);
}
