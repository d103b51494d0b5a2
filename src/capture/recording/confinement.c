// A filter may kill the process for a call that the program itself never makes. So each call that
// loading takes is first tried on a copy of the filters, with typical arguments.
#include "capture/recording/confinement.h"

#include "../../../tools/recorder/seccomp_filter.h"
#include "capture/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	READ_WRITE = PROT_READ | PROT_WRITE,
	ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
	FROM_FILE = MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE,
	SOME_FD = 1 << 30,
};

// By the numbers of x86-64. With these arguments, none changes anything that matters.
static const struct needed_call {
	const char *name;
	int number;
	uint64_t arguments[6];
} needed[] = {
	{"memfd_create", 319, {0, MFD_CLOEXEC}},
	{"openat", 257, {(uint32_t)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
	{"read", 0, {SOME_FD}},
	{"pread64", 17, {SOME_FD}},
	{"fstat", 5, {SOME_FD}},
	{"newfstatat", 262, {SOME_FD, 0, 0, AT_EMPTY_PATH}},
	{"close", 3, {SOME_FD}},
	{"mmap", 9, {0, 0, READ_WRITE, ANONYMOUS, UINT32_MAX}},
	{"mmap", 9, {0, 0, PROT_READ, MAP_PRIVATE | MAP_DENYWRITE, SOME_FD}},
	{"mmap", 9, {0, 0, READ_WRITE, FROM_FILE, SOME_FD}},
	{"mmap of code", 9, {0, 0, PROT_READ | PROT_EXEC, FROM_FILE, SOME_FD}},
	{"mmap of code", 9, {0, 0, PROT_READ | PROT_EXEC, ANONYMOUS, UINT32_MAX}},
	{"mprotect", 10, {0, 0, PROT_READ}},
	{"mprotect", 10, {0, 0, READ_WRITE}},
	{"munmap", 11, {0}},
	{"brk", 12, {0}},
	{"futex", 202, {0, FUTEX_WAIT_PRIVATE}},
	{"futex", 202, {0, FUTEX_WAKE_PRIVATE}},
	{"madvise", 28, {0, 0, MADV_DONTNEED}},
	{"sched_getaffinity", 204, {0}}, // for a thread's first malloc, as is the next
	{"getrandom", 318, {0}},
	{"getpid", 39, {0}},
	{"clock_gettime", 228, {CLOCK_MONOTONIC}},
	{"rt_sigprocmask", 14, {SIG_SETMASK, 0, 0, 8}},
	{"rt_sigpending", 127, {0, 8}},
	{"rt_sigaction", 13, {SIGUSR1, 0, 0, 8}},
};

static struct hc_error *forbids(const struct needed_call *call)
{
	return hc_error_new("its seccomp filter forbids %s, which the recorder needs", call->name);
}

static struct hc_error *try_on_copy(const struct sock_filter *filter)
{
	for (const struct needed_call *call = needed; call < needed + HC_LENGTH(needed); call++) {
		struct seccomp_data data = {.nr = call->number, .arch = AUDIT_ARCH_X86_64};
		memcpy(data.args, call->arguments, sizeof(data.args));
		if (!hcr_seccomp_allows(filter, &data))
			return forbids(call);
	}
	return NULL;
}

// In a child of heapcore, which a filter may kill.
static bool survives(const struct needed_call *call)
{
	const uint64_t *arguments = call->arguments;
	pid_t child = fork();
	int status;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(syscall(call->number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4], arguments[5]) < 0 &&
		      (errno == EPERM || errno == EACCES || errno == ENOSYS));
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static struct hc_error *try_in_child(void)
{
	static size_t survived; // heapcore's own filters never change

	for (; survived < HC_LENGTH(needed); survived++)
		if (!survives(&needed[survived]))
			return forbids(&needed[survived]);
	return NULL;
}

static int number_after(const struct hc_text *status, const char *label)
{
	const char *line = strstr(hc_text_get(status), label);

	return line ? atoi(line + strlen(label)) : 0;
}

// Filters are only ever added. So within one container, an equal number means that both processes
// have just the container's.
static bool has_our_filters(pid_t tid, const struct hc_text *status)
{
	HC_FREE char *mounts = hc_proc_link(tid, "ns/mnt");
	HC_FREE char *own_mounts = hc_proc_link(getpid(), "ns/mnt");
	HC_AUTO_TEXT own_status = {0}, group = {0}, own_group = {0};
	int count = number_after(status, "\nSeccomp_filters:");

	hc_proc_read(getpid(), "status", &own_status);
	hc_proc_read(getpid(), "cgroup", &own_group);
	hc_proc_read(tid, "cgroup", &group);
	return count && count == number_after(&own_status, "\nSeccomp_filters:") && mounts &&
	       own_mounts && !strcmp(mounts, own_mounts) &&
	       !strcmp(hc_text_get(&group), hc_text_get(&own_group));
}

static struct hc_error *check_filters(pid_t tid, const struct hc_text *status)
{
	HC_FREE struct sock_filter *filter = hc_alloc(BPF_MAXINSNS, sizeof(*filter));
	struct hc_error *error = NULL;
	uintptr_t index = 0;

	for (; !error && ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter) > 0; index++)
		error = try_on_copy(filter);
	if (error || (index && errno == ENOENT))
		return error;
	if (has_our_filters(tid, status))
		return try_in_child();
	return hc_error_new("it has a seccomp filter, which might kill it for loading a library; "
			    "only root outside of any container can read that to make sure");
}

struct hc_error *hc_confinement_check(pid_t tid, bool *has_filter)
{
	HC_AUTO_TEXT status = {0};

	if (!hc_proc_read(tid, "status", &status))
		return hc_capture_error_gone();
	if (strstr(hc_text_get(&status), "\nx86_Thread_features:\tshstk"))
		return hc_error_new("it runs with a shadow stack, so no thread can be borrowed");
	switch (number_after(&status, "\nSeccomp:")) {
	case SECCOMP_MODE_DISABLED:
		return NULL;
	case SECCOMP_MODE_FILTER:
		*has_filter = true;
		return check_filters(tid, &status);
	default:
		return hc_error_new("it is in strict seccomp mode, where it can load no library");
	}
}
