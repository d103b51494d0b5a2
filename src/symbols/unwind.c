// Unwinds by call frame information alone: where that ends, so does the trace. Guessing from frame
// pointers would invent callers.
#include "symbols/module.h"

enum {
	MOST_CALLS = 4096,
	AARCH64_CODE_BITS = 48 // those above may sign a return address
};

static Dwarf_Frame *find_rules(struct hc_binaries *binaries, uint64_t code)
{
	struct hc_module_files *files = hc_files_of(binaries, hc_core_module(binaries->core, code));
	Dwarf_Frame *rules;

	if (!files)
		return NULL;
	if (!files->tried.eh_frame && hc_files_binary(binaries, files))
		files->eh_frame = dwarf_getcfi_elf(files->binary.elf);
	files->tried.eh_frame = true;
	if (files->eh_frame && !dwarf_cfi_addrframe(files->eh_frame, code - files->bias, &rules))
		return rules;
	Dwarf_CFI *debug_frame = dwarf_getcfi(hc_files_dwarf(binaries, files));
	return debug_frame && !dwarf_cfi_addrframe(debug_frame, code - files->bias, &rules) ? rules
											    : NULL;
}

// A handler returns to the very start of its trampoline, so the byte before may have no rules.
static Dwarf_Frame *find_trampoline_rules(struct hc_binaries *binaries, uint64_t pc)
{
	HC_FREE Dwarf_Frame *rules = find_rules(binaries, pc);
	bool is_signal = false;

	return rules && dwarf_frame_info(rules, NULL, NULL, &is_signal) >= 0 && is_signal
		       ? HC_TAKE(rules)
		       : NULL;
}

static void set_register(struct hc_call *call, unsigned index, uint64_t value, uint64_t home)
{
	call->known |= 1ULL << index;
	call->values[index] = value;
	call->homes[index] = home;
}

static void load_register(const struct hc_core *core, struct hc_call *call, unsigned index,
			  uint64_t home)
{
	uint64_t value;

	if (hc_mem_word(&core->mem, home, &value))
		set_register(call, index, value, home);
}

static void restore_register(const struct hc_setting *setting, Dwarf_Frame *rules, int number,
			     bool is_return_address, struct hc_call *caller)
{
	const struct hc_call *callee = setting->call;
	unsigned index = setting->core->arch->dwarf_registers[number];
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &ops, &count))
		return;
	if (!count) {
		// libdw's own list of preserved registers lacks rbx.
		bool is_kept =
			is_return_address ? !ops : setting->core->arch->preserved >> index & 1;
		if (is_kept && callee->known >> index & 1)
			set_register(caller, index, callee->values[index], callee->homes[index]);
		return;
	}
	struct hc_location location;
	hc_locate(setting, ops, count, &location);
	if (location.pieces[0].kind == HC_PIECE_MEMORY)
		load_register(setting->core, caller, index, location.pieces[0].value);
	else if (location.pieces[0].kind == HC_PIECE_VALUE)
		set_register(caller, index, location.pieces[0].value, location.pieces[0].home);
}

// aarch64's return from a signal handler has no usable rules, but its frame is part of the ABI.
static bool leave_aarch64_signal(const struct hc_core *core, struct hc_call *call,
				 struct hc_call *caller)
{
	const uint64_t calls_rt_sigreturn = 0xd4000001d2801168, registers_at = 312;
	const struct hc_arch *arch = core->arch;

	if (arch->machine != EM_AARCH64 || hc_mem_peek(&core->mem, call->pc) != calls_rt_sigreturn)
		return false;
	for (unsigned i = 0; i < arch->register_count; i++)
		load_register(core, caller, i, call->values[arch->sp] + registers_at + 8 * i);
	caller->pc = caller->code = caller->values[arch->pc];
	return true;
}

// A call through a bad pointer faults before anything has run, so only the call itself is undone.
static bool leave_bad_call(const struct hc_core *core, struct hc_call *call, struct hc_call *caller)
{
	enum {
		AARCH64_LINK = 30
	};
	const struct hc_arch *arch = core->arch;
	bool has_link = arch->machine == EM_AARCH64;
	uint64_t sp = call->values[arch->sp];
	uint64_t back = has_link ? call->values[AARCH64_LINK] : hc_mem_peek(&core->mem, sp);

	if (call->code != call->pc || hc_core_allows(core, call->pc, HC_EXECUTE) ||
	    !hc_core_module(core, back) || !hc_core_allows(core, back, HC_EXECUTE))
		return false;
	*caller = *call;
	caller->known &= arch->preserved;
	call->cfa = sp + (has_link ? 0 : arch->word);
	set_register(caller, arch->sp, call->cfa, HC_NO_HOME);
	caller->pc = back;
	caller->code = back - 1;
	return true;
}

// Sets the call's frame address, and works out its caller.
static bool step_out(struct hc_binaries *binaries, struct hc_call *call, struct hc_call *caller)
{
	const struct hc_arch *arch = binaries->core->arch;
	struct hc_setting setting = {.core = binaries->core, .call = call};
	struct hc_location location;
	Dwarf_Op *ops;
	size_t count;
	bool is_signal;

	if (leave_aarch64_signal(binaries->core, call, caller) ||
	    leave_bad_call(binaries->core, call, caller))
		return caller->pc;
	HC_FREE Dwarf_Frame *rules =
		find_rules(binaries, call->code) ?: find_trampoline_rules(binaries, call->pc);
	int link = rules ? dwarf_frame_info(rules, NULL, NULL, &is_signal) : -1;
	if (link < 0 || link >= (int)arch->dwarf_count || dwarf_frame_cfa(rules, &ops, &count))
		return false;
	hc_locate(&setting, ops, count, &location);
	if (location.pieces[0].kind == HC_PIECE_UNKNOWN)
		return false;
	call->cfa = location.pieces[0].value;

	for (int number = 0; number < (int)arch->dwarf_count; number++)
		restore_register(&setting, rules, number, number == link, caller);
	// A signal frame may have saved the stack pointer like any other register.
	uint64_t sp_home = caller->homes[arch->sp];
	if (!is_signal || sp_home < HC_MAX_REGISTERS || sp_home == HC_NO_HOME ||
	    sp_home == call->homes[arch->sp])
		set_register(caller, arch->sp, call->cfa, HC_NO_HOME);
	caller->pc = caller->values[arch->dwarf_registers[link]];
	if (arch->machine == EM_AARCH64)
		caller->pc &= (1ULL << AARCH64_CODE_BITS) - 1;
	caller->code = caller->pc - !is_signal;
	if (!is_signal && (call->cfa < call->values[arch->sp] ||
			   (call->cfa == call->values[arch->sp] && caller->pc == call->pc)))
		return false;
	return caller->pc || is_signal; // a call through a null pointer
}

const hc_calls *hc_binaries_unwind(struct hc_binaries *binaries, const struct hc_thread *thread)
{
	hc_calls *calls = &binaries->threads[thread - binaries->core->threads.items].calls;
	struct hc_call next = {.pc = thread->pc, .code = thread->pc};

	if (calls->count)
		return calls;
	for (unsigned i = 0; i < binaries->core->arch->register_count; i++)
		set_register(&next, i, thread->registers[i], i);
	do {
		HC_PUSH(calls, next);
		next = (struct hc_call){0};
	} while (step_out(binaries, &HC_LAST(calls), &next) && calls->count < MOST_CALLS);
	return calls;
}
