#include <heapcore/core/arch.h>

#include <elf.h>

#define BIT(index) (1ULL << (index))

static bool is_among(uint64_t call, const uint16_t *calls, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (calls[i] == call)
			return true;
	return false;
}

static bool x86_64_waits(const uint64_t *registers)
{
	// mmap, mprotect, munmap, brk, mremap, madvise
	static const uint16_t memory_calls[] = {9, 10, 11, 12, 25, 28};
	uint64_t orig_rax = registers[15];

	return (int64_t)orig_rax >= 0 && !is_among(orig_rax, memory_calls, HC_LENGTH(memory_calls));
}

static bool i386_waits(const uint64_t *registers)
{
	static const uint16_t memory_calls[] = {192, 125, 91, 45, 163, 219};
	uint64_t orig_eax = registers[11];

	return (int32_t)orig_eax >= 0 && !is_among(orig_eax, memory_calls, HC_LENGTH(memory_calls));
}

// The notes do not say whether a call is under way, but x8 then holds its number.
static bool aarch64_waits(const uint64_t *registers)
{
	// epoll_pwait, read, write, pselect6, ppoll, waitid, exit_group, futex, two sleeps, kill,
	// tgkill, three signal calls, accept, two receives, accept4, wait4
	static const uint16_t blocking_calls[] = {22,  63,  64,	 72,  73,  95,	94,  98,  101, 115,
						  129, 131, 133, 135, 137, 202, 207, 212, 242, 260};

	return is_among(registers[8], blocking_calls, HC_LENGTH(blocking_calls));
}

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

// The number of a call is gone, but those for memory return an address, or take one and return 0.
static bool was_memory_call(int64_t result, uint64_t argument)
{
	enum {
		LARGEST_PID = 1 << 22
	};

	if (result)
		return (uint64_t)result % HC_PAGE == 0 && (uint64_t)result > LARGEST_PID;
	return argument % HC_PAGE == 0 && argument > LARGEST_PID;
}

static bool x86_64_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t trap = hc_mem_peek(mem, sp_at + 40), rcx = hc_mem_peek(mem, sp_at - 8);
	// The instruction for a call leaves the address after it in rcx.
	bool was_in_call = rcx - hc_mem_peek(mem, sp_at + 8) <= 2;

	return !trap && (!was_in_call || was_memory_call(hc_mem_peek(mem, sp_at - 16),
							 hc_mem_peek(mem, sp_at - 56)));
}

static bool i386_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t trap = hc_mem_peek(mem, sp_at + 20), pc = hc_mem_peek(mem, sp_at + 28);
	// Calls go through the vDSO, the only code that cores hold, and end with int $0x80.
	bool was_in_call = (uint16_t)hc_mem_peek(mem, pc - 2) == 0x80cd ||
			   (uint16_t)hc_mem_peek(mem, pc) == 0x80cd;

	return !trap && (!was_in_call || was_memory_call(hc_mem_peek(mem, sp_at + 16),
							 hc_mem_peek(mem, sp_at + 4)));
}

static bool aarch64_was_working(const struct hc_mem *mem, uint64_t sp_at)
{
	uint64_t registers[9] = {[8] = hc_mem_peek(mem, sp_at - 23 * 8)};

	return !hc_mem_peek(mem, sp_at - 32 * 8) &&
	       !aarch64_waits(registers); // the fault's address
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
		.waits_in_kernel = x86_64_waits,
		.control_block = {.list_at = 704, .cancel_flags_at = {0x308, 0x308}, .size = 0xa00},
		.signal_context = {.sp_at = 144,
				   .first_before = 120,
				   .pc_after = 8,
				   .is_at = is_x86_64_context,
				   .was_working = x86_64_was_working},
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
		.waits_in_kernel = i386_waits,
		.control_block = {.list_at = 96, .cancel_flags_at = {0x84, 0x80}, .size = 0x580},
		.signal_context = {.sp_at = 40,
				   .may_lack_stack = true,
				   .first_before = 12,
				   .pc_after = 28,
				   .is_at = is_i386_context,
				   .was_working = i386_was_working},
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
		.waits_in_kernel = aarch64_waits,
		.control_block = {.list_at = 192,
				  .cancel_flags_at = {0x108, 0x108},
				  .size = 0x810,
				  .below_pointer = 0x740},
		.signal_context = {.sp_at = 416,
				   .first_before = 248,
				   .pc_after = 8,
				   .is_at = is_aarch64_context,
				   .was_working = aarch64_was_working},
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
