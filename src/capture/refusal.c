#include "capture/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AS_ROOT "run heapcore with sudo, or in a container started with --cap-add=SYS_PTRACE"

static struct hc_error *find_cause(const struct hc_refusal *refusal)
{
	const struct hc_task_status *self = &refusal->self, *target = &refusal->target;
	bool is_capable = self->capabilities >> CAP_SYS_PTRACE & 1;

	if (target->tracer)
		return hc_error_new("process %d traces it already; detach that debugger or tracer",
				    target->tracer);
	if (refusal->yama_scope >= 3)
		return hc_error_new(
			"Yama forbids all tracing until the next boot "
			"(kernel.yama.ptrace_scope is 3); have the kernel write a core");
	if (!is_capable && (self->user != target->user || self->group != target->group))
		return hc_error_new("it belongs to user %u and group %u, and heapcore lacks "
				    "CAP_SYS_PTRACE; be that user, or " AS_ROOT,
				    target->user, target->group);
	if (!is_capable && refusal->yama_scope == 2)
		return hc_error_new("Yama allows tracing only with CAP_SYS_PTRACE "
				    "(kernel.yama.ptrace_scope is 2); " AS_ROOT);
	if (!is_capable && refusal->yama_scope == 1 && !refusal->is_child)
		return hc_error_new("Yama allows tracing of descendants only "
				    "(kernel.yama.ptrace_scope is 1); use --run, or " AS_ROOT);
	if (!is_capable && (!refusal->is_dumpable || target->capabilities & ~self->capabilities))
		return hc_error_new("it is privileged or not dumpable, and heapcore lacks "
				    "CAP_SYS_PTRACE; " AS_ROOT);
	if (self->has_seccomp_filter)
		return hc_error_new(
			"a seccomp filter, such as a container's, forbids ptrace; start "
			"the container with --cap-add=SYS_PTRACE");
	if (refusal->number == ENOSYS)
		return hc_error_new("this system, perhaps an emulator, has no ptrace; use a core");
	return hc_error_new("%s; see whether SELinux or AppArmor forbids ptrace, or " AS_ROOT,
			    strerror(refusal->number));
}

struct hc_error *hc_refusal_explain(const struct hc_refusal *refusal)
{
	return hc_error_wrap(find_cause(refusal), "cannot trace process %d", refusal->target.pid);
}

static int read_yama_scope(void)
{
	FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");

	if (!file)
		return 0;
	int digit = fgetc(file);
	fclose(file);
	return digit == EOF ? 0 : digit - '0';
}

struct hc_error *hc_refusal_error(pid_t tid, int number)
{
	struct hc_refusal refusal = {
		.number = number, .target.pid = tid, .yama_scope = read_yama_scope()};
	HC_FREE char *memory = hc_format("/proc/%d/mem", tid);
	struct stat file;

	hc_proc_status(getpid(), &refusal.self);
	hc_proc_status(tid, &refusal.target);
	refusal.is_child = refusal.target.parent == getpid();
	// The files of a process that is not dumpable belong to root.
	refusal.is_dumpable = !stat(memory, &file) && file.st_uid == refusal.target.user;
	return hc_refusal_explain(&refusal);
}
