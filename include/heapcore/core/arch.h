// All that differs between architectures, one table row each.
#pragma once

#include <heapcore/core/mem.h>

enum {
	HC_MAX_REGISTERS = 34,
	HC_VECTOR_BANKS = 2
};

// Vector registers that lie side by side in one note.
struct hc_vector_bank {
	const char *name;
	uint32_t note;
	unsigned offset, size; // a shorter note ends the bank early
	unsigned width;	       // of one register; 0 where they are not told apart
};

// What a thread was doing when the core was taken.
enum hc_activity {
	HC_RUNS,     // in user code, or in one of the calls that an allocator makes to get memory
	HC_MAY_WAIT, // its registers fit another system call, but may be left from an earlier one
	HC_WAITS,    // in such a call for certain
};

struct hc_arch {
	const char *name;
	uint16_t machine;
	unsigned word;
	uint64_t address_mask; // clears the bits that the processor ignores in a pointer
	unsigned red_zone;     // live bytes below the stack pointer

	// Offsets in NT_PRSTATUS and NT_PRPSINFO.
	unsigned tid_at, registers_at, pid_at, command_at;

	unsigned register_count;
	const char *const *register_names; // NULL for one that never holds a pointer
	unsigned sp, pc, first_argument;   // the last of a system call
	int thread_pointer;		   // -1 where a note of its own gives it
	uint32_t thread_pointer_note;
	unsigned thread_pointer_at;
	uint64_t preserved; // a bit for each register that a call leaves as it was
	unsigned dwarf_count;
	const uint8_t *dwarf_registers; // from DWARF's number to the index here
	struct hc_vector_bank vectors[HC_VECTOR_BANKS];
	enum hc_activity (*activity)(const struct hc_mem *mem, const uint64_t *registers);

	// glibc's struct pthread.
	struct {
		unsigned list_at;	     // the tid follows the two links
		unsigned cancel_flags_at[2]; // in older and newer releases
		unsigned size;		     // no release has a larger one
		// 0: the block is at the thread pointer and TLS lies below it. Otherwise TLS lies
		// above, and this is the usual distance from the block up to the thread pointer.
		unsigned below_pointer;
	} control_block;

	// The registers that the kernel saves for a signal handler. Places are given by that of the
	// stack pointer among them.
	struct {
		unsigned sp_at;	     // from uc_stack
		bool may_lack_stack; // some frames have no uc_stack
		unsigned first_before, pc_after;
		// True where the words around the place bear the kernel's marks.
		bool (*is_at)(const struct hc_mem *mem, uint64_t place);
		// True unless the thread had faulted, or was in a call that malloc does not make.
		bool (*was_working)(const struct hc_mem *mem, uint64_t place);
	} signal_context;
};

// NULL for an unsupported machine.
const struct hc_arch *hc_arch_find(unsigned machine, unsigned word);
// For a refusal; NULL where the number is unknown.
const char *hc_machine_name(unsigned machine);
