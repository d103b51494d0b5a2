// Preloaded into heapcore, this stands in for a kernel whose /proc/PID/mem obeys page protection:
// for all but the tracing thread (CONFIG_PROC_MEM_FORCE_PTRACE), or with -DNEVER_FORCE for all.
// With -DHANG, the first such read creates the file "hanging", and waits until that is removed.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	SEIZE = 0x4206
};

static _Thread_local bool is_tracer;

long ptrace(int request, ...);

__attribute__((constructor)) static void spare_children(void)
{
	unsetenv("LD_PRELOAD");
}

long ptrace(int request, ...)
{
	const int peek_data = 2;
	va_list rest;
	long word = 0;

	va_start(rest, request);
	pid_t pid = va_arg(rest, pid_t);
	void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
	va_end(rest);
#ifndef NEVER_FORCE
	is_tracer |= request == SEIZE;
#endif
	if (request != peek_data)
		return syscall(SYS_ptrace, request, pid, address, data);
	return syscall(SYS_ptrace, request, pid, address, &word) ? -1 : word;
}

// The process whose memory the descriptor reads, or 0.
static pid_t owner_of_memory(int fd)
{
	char link[64], target[128] = "";
	int pid = 0, length = 0;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, target, sizeof(target) - 1) > 0)
		sscanf(target, "/proc/%d/mem%n", &pid, &length);
	return length ? pid : 0;
}

static void hang_once(void)
{
#ifdef HANG
	static _Atomic bool has_hung;

	if (is_tracer || has_hung)
		return;
	has_hung = true;
	close(open("hanging", O_CREAT | O_WRONLY, 0600));
	while (!access("hanging", F_OK))
		usleep(1000);
#endif
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
ssize_t pread64(int fd, void *out, size_t size, off64_t offset)
{
	pid_t pid = is_tracer ? 0 : owner_of_memory(fd);

	if (!pid)
		return syscall(SYS_pread64, fd, out, size, offset);
	hang_once();
	ssize_t got = process_vm_readv(pid, &(struct iovec){out, size}, 1,
				       &(struct iovec){(void *)offset, size}, 1, 0);
	if (got < 0)
		errno = EIO;
	return got;
}

ssize_t pread(int fd, void *out, size_t size, off_t offset)
{
	return pread64(fd, out, size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
