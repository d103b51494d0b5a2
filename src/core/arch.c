#include <heapcore/core/arch.h>

#include "core/activity.h"

#include <elf.h>

#define BIT(index) (1ULL << (index))

// rsp, rip, eflags, then the code segment's selector in the low bits of a word.
static bool is_x86_64_context(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t flags = hc_mem_peek(mem, sp_at + 16), selectors = hc_mem_peek(mem, sp_at + 24);

	return (selectors == 0x33 || selectors == 0x2b000000000033) &&
	       (flags & ~0x3f0dd5ULL) == 0x202;
}

// esp is saved twice, the second time before the stack segment's selector.
static bool is_i386_context(const struct hc_mem *mem, uint64_t sp_at)
{
	uint16_t selector = hc_mem_peek(mem, sp_at + 44);

	return (selector == 0x2b || selector == 0x7b) &&
	       hc_mem_peek(mem, sp_at) == hc_mem_peek(mem, sp_at + 40);
}

// sp, pc, pstate, padding, then the record of the vector registers.
static bool is_aarch64_context(const struct hc_mem *mem, uint64_t sp_at)
{
	return hc_mem_peek32(mem, sp_at + 32) == 0x46508001;
}

static const char *const x86_64_names[] = {
	"r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8",	 "rax",	   "rcx",
	"rdx", "rsi", "rdi", NULL,  "rip", NULL,  NULL,	 "rsp", NULL, "fs_base", "gs_base"};
static const uint8_t x86_64_dwarf[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};

static const char *const i386_names[] = {"ebx", "ecx", "edx", "esi", "edi", "ebp", "eax", NULL,
					 NULL,	NULL,  NULL,  NULL,  "eip", NULL,  NULL,  "esp"};
static const uint8_t i386_dwarf[] = {6, 1, 2, 0, 15, 5, 3, 4, 12};

static const char *const aarch64_names[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
	"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
	"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"};
static const uint8_t aarch64_dwarf[] = {0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10,
					11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

static const struct hc_arch architectures[] = {
	{
		.name = "x86-64",
		.machine = EM_X86_64,
		.word = 8,
		.address_mask = UINT64_MAX,
		.red_zone = 128,
		.tid_at = 32,
		.registers_at = 112,
		.pid_at = 24,
		.command_at = 40,
		.register_count = HC_LENGTH(x86_64_names),
		.register_names = x86_64_names,
		.sp = 19,
		.pc = 16,
		.first_argument = 14,
		.thread_pointer = 21,
		.preserved = (BIT(6) - 1) | BIT(19) | BIT(21) | BIT(22),
		.dwarf_count = HC_LENGTH(x86_64_dwarf),
		.dwarf_registers = x86_64_dwarf,
		.vectors = {{"xmm", NT_FPREGSET, 160, 256, 16},
			    {"a wide vector register", NT_X86_XSTATE, 576, 2112, 0}},
		.activity = hc_x86_64_activity,
		.control_block = {.list_at = 704, .cancel_flags_at = {0x308, 0x308}, .size = 0xa00},
		.signal_context = {.sp_at = 144,
				   .first_before = 120,
				   .pc_after = 8,
				   .is_at = is_x86_64_context,
				   .was_working = hc_x86_64_was_working},
	},
	{
		.name = "i386",
		.machine = EM_386,
		.word = 4,
		.address_mask = UINT32_MAX,
		.tid_at = 24,
		.registers_at = 72,
		.pid_at = 12,
		.command_at = 28,
		.register_count = HC_LENGTH(i386_names),
		.register_names = i386_names,
		.sp = 15,
		.pc = 12,
		.first_argument = 0,
		.thread_pointer = -1,
		.thread_pointer_note = NT_386_TLS,
		.thread_pointer_at = 4,
		.preserved = BIT(0) | BIT(3) | BIT(4) | BIT(5) | BIT(15),
		.dwarf_count = HC_LENGTH(i386_dwarf),
		.dwarf_registers = i386_dwarf,
		.vectors = {{"xmm", NT_PRXFPREG, 160, 128, 16},
			    {"xmm", NT_X86_XSTATE, 160, 128, 16}},
		.activity = hc_i386_activity,
		.control_block = {.list_at = 96, .cancel_flags_at = {0x84, 0x80}, .size = 0x580},
		.signal_context = {.sp_at = 40,
				   .may_lack_stack = true,
				   .first_before = 12,
				   .pc_after = 28,
				   .is_at = is_i386_context,
				   .was_working = hc_i386_was_working},
	},
	{
		.name = "aarch64",
		.machine = EM_AARCH64,
		.word = 8,
		.address_mask = UINT64_MAX >> 8,
		.tid_at = 32,
		.registers_at = 112,
		.pid_at = 24,
		.command_at = 40,
		.register_count = HC_LENGTH(aarch64_names),
		.register_names = aarch64_names,
		.sp = 31,
		.pc = 32,
		.first_argument = 0,
		.thread_pointer = -1,
		.thread_pointer_note = NT_ARM_TLS,
		.preserved = BIT(32) - BIT(19),
		.dwarf_count = HC_LENGTH(aarch64_dwarf),
		.dwarf_registers = aarch64_dwarf,
		.vectors = {{"v", NT_FPREGSET, 0, 512, 16}},
		.activity = hc_aarch64_activity,
		.control_block = {.list_at = 192,
				  .cancel_flags_at = {0x108, 0x108},
				  .size = 0x810,
				  .below_pointer = 0x740},
		.signal_context = {.sp_at = 416,
				   .first_before = 248,
				   .pc_after = 8,
				   .is_at = is_aarch64_context,
				   .was_working = hc_aarch64_was_working},
	},
};

const struct hc_arch *hc_arch_find(unsigned machine, unsigned word)
{
	for (size_t i = 0; i < HC_LENGTH(architectures); i++)
		if (architectures[i].machine == machine && architectures[i].word == word)
			return &architectures[i];
	return NULL;
}

const char *hc_machine_name(unsigned machine)
{
	static const struct {
		uint16_t machine;
		const char *name;
	} names[] = {
		{EM_X86_64, "x86-64"}, {EM_386, "i386"},      {EM_AARCH64, "aarch64"},
		{EM_ARM, "ARM"},       {EM_PPC, "PowerPC"},   {EM_PPC64, "PowerPC64"},
		{EM_S390, "s390"},     {EM_MIPS, "MIPS"},     {EM_RISCV, "RISC-V"},
		{EM_SPARC, "SPARC"},   {EM_SPARCV9, "SPARC"}, {258, "LoongArch"},
		{EM_68K, "m68k"},      {EM_SH, "SuperH"},     {EM_IA_64, "Itanium"},
	};

	for (size_t i = 0; i < HC_LENGTH(names); i++)
		if (names[i].machine == machine)
			return names[i].name;
	return NULL;
}
