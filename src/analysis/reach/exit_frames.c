// At a program's exit, the frames of exit() itself hold only what earlier calls left behind.
#include <heapcore/analysis/analysis.h>

#include <heapcore/capture/notes.h>

void hc_limit_roots_at_exit(const struct hc_core *core, struct hc_root_limits *limits)
{
	uint32_t tid;

	if (!hc_capture_at_exit(core, &tid))
		return;
	HC_EACH(thread, &core->threads)
		if (thread->tid == tid)
			limits->exiting = thread;
	// Even without unwinding, the scratch registers are dead.
	if (limits->exiting && !hc_capture_exit_caller(core, limits->exiting_registers))
		memcpy(limits->exiting_registers, limits->exiting->registers,
		       sizeof(limits->exiting_registers));
}
