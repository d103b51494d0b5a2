#include "capture/teardown.h"

#include "capture/machine.h"
#include "capture/no_debug_file.h"
#include "capture/proc.h"

#include <heapcore/core/mem.h>

#include <elfutils/libdwfl.h>
#include <sys/ptrace.h>
#include <sys/user.h>

// Runs after the script's `at_exit` blocks and before the finalizers. From 3.3 on it is not called
// by this name, and RUBY_FREE_AT_EXIT does the job.
static const char last_safe_function[] = "ruby_sig_finalize";

#ifdef __x86_64__
static bool set_debug_register(pid_t pid, unsigned number, uint64_t value)
{
	return !ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg) + 8 * number, value);
}

// Address 0 removes it. Returns the address that is now watched.
static uint64_t set_breakpoint(pid_t pid, uint64_t address)
{
	enum {
		CONTROL = 7,
		ON_EXECUTION = 1
	};

	return set_debug_register(pid, CONTROL, 0) && address &&
			       set_debug_register(pid, 0, address) &&
			       set_debug_register(pid, CONTROL, ON_EXECUTION)
		       ? address
		       : 0;
}
#else
static uint64_t set_breakpoint(pid_t pid, uint64_t address)
{
	(void)pid, (void)address;
	return 0;
}
#endif

static uint64_t entry_point(pid_t pid)
{
	HC_AUTO_TEXT auxv = {0};

	if (!hc_proc_read(pid, "auxv", &auxv))
		return 0;
	for (size_t at = 0; at + 16 <= auxv.length; at += 16)
		if (hc_load((const uint8_t *)auxv.chars + at, 8) == AT_ENTRY)
			return hc_load((const uint8_t *)auxv.chars + at + 8, 8);
	return 0;
}

void hc_teardown_watch(struct hc_teardown_watch *watch, pid_t pid)
{
	HC_FREE char *path = hc_proc_link(pid, "exe");

	*watch = (struct hc_teardown_watch){0};
	if (!path || !hc_starts_with(hc_base_name(path), "ruby"))
		return;
	const struct hc_machine *machine = hc_machine_of(pid);
	if (machine && machine->word == 8)
		*watch = (struct hc_teardown_watch){set_breakpoint(pid, entry_point(pid)), true};
}

static int search_module(Dwfl_Module *module, void **user, const char *path, Dwarf_Addr base,
			 void *found)
{
	(void)user, (void)base;
	int count = strstr(hc_base_name(path), "ruby") ? dwfl_module_getsymtab(module) : 0;

	for (int i = 1; i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
		if (name && symbol.st_shndx != SHN_UNDEF && !strcmp(name, last_safe_function)) {
			*(uint64_t *)found = address;
			return DWARF_CB_ABORT;
		}
	}
	return DWARF_CB_OK;
}

static uint64_t find_function(pid_t pid)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
						 .find_debuginfo = hc_find_no_debug_file};
	Dwfl *dwfl = dwfl_begin(&callbacks);
	uint64_t address = 0;

	if (dwfl && !dwfl_linux_proc_report(dwfl, pid) && !dwfl_report_end(dwfl, NULL, NULL))
		dwfl_getmodules(dwfl, search_module, &address, 0);
	dwfl_end(dwfl);
	return address;
}

enum hc_teardown_event hc_teardown_on_signal(struct hc_teardown_watch *watch, pid_t pid,
					     const siginfo_t *signal)
{
	if (!watch->address || signal->si_signo != SIGTRAP || signal->si_code != TRAP_HWBKPT)
		return HC_TEARDOWN_UNRELATED;
	bool was_at_entry = watch->is_at_entry;
	*watch = (struct hc_teardown_watch){
		.address = set_breakpoint(pid, was_at_entry ? find_function(pid) : 0)};
	return was_at_entry ? HC_TEARDOWN_NOT_YET : HC_TEARDOWN_BEGINS;
}
