#include "capture/descriptor.h"

#include "capture/proc.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Older headers lack these. The numbers are the same on every processor.
enum {
	PIDFD_OPEN = 434,
	PIDFD_GETFD = 438,
	OF_THREAD = O_EXCL // PIDFD_THREAD, from Linux 6.9
};

static enum hc_descriptor_kind kind_of(const struct statx *status)
{
	unsigned major = status->stx_rdev_major;
	bool is_terminal = major == TTY_MAJOR || major == TTYAUX_MAJOR ||
			   (major >= UNIX98_PTY_SLAVE_MAJOR &&
			    major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);

	if (S_ISSOCK(status->stx_mode))
		return HC_DESCRIPTOR_SOCKET;
	if (S_ISFIFO(status->stx_mode) || (S_ISCHR(status->stx_mode) && is_terminal))
		return HC_DESCRIPTOR_PIPE;
	return S_ISCHR(status->stx_mode) && major == MEM_MAJOR && status->stx_rdev_minor <= 9
		       ? HC_DESCRIPTOR_GENERATOR
		       : HC_DESCRIPTOR_OTHER;
}

static bool blocks(pid_t tid, int fd)
{
	HC_FREE char *file = hc_format("fdinfo/%d", fd);
	HC_AUTO_TEXT contents = {0};
	const char *flags = hc_proc_read(tid, file, &contents)
				    ? strstr(hc_text_get(&contents), "flags:")
				    : NULL;

	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

// Under version 1 of cgroups, a socket takes on the traffic class of whoever gets a copy of it.
static bool has_our_traffic_class(pid_t tid)
{
	HC_AUTO_TEXT theirs = {0}, ours = {0};

	if (!hc_proc_read(tid, "cgroup", &theirs) || !hc_proc_read(getpid(), "cgroup", &ours))
		return true;
	for (char *rest = theirs.chars, *line; (line = strsep(&rest, "\n"));) {
		HC_FREE char *whole_line = hc_format("%s\n", line);
		if ((strstr(line, "net_cls") || strstr(line, "net_prio")) &&
		    !strstr(hc_text_get(&ours), whole_line))
			return false;
	}
	return true;
}

// -1 before Linux 5.6.
static int borrow(pid_t tid, int fd)
{
	struct hc_task_status status;
	int task = (int)syscall(PIDFD_OPEN, tid, OF_THREAD);

	if (task < 0 && hc_proc_status(tid, &status))
		task = (int)syscall(PIDFD_OPEN, status.pid, 0);
	if (task < 0)
		return -1;
	int copy = (int)syscall(PIDFD_GETFD, task, fd, 0);
	close(task);
	return copy;
}

static int number_option(int socket, int name)
{
	int value = 0;

	getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
	return value;
}

static double timeout_option(int socket, int name)
{
	struct timeval value = {0};

	getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
	return (double)value.tv_sec + (double)value.tv_usec / 1e6;
}

static void read_options(pid_t tid, int fd, struct hc_descriptor *out)
{
	int socket = has_our_traffic_class(tid) ? borrow(tid, fd) : -1;

	if (socket < 0)
		return;
	out->has_options = true;
	out->is_stream = number_option(socket, SO_TYPE) == SOCK_STREAM;
	out->is_local = number_option(socket, SO_DOMAIN) == AF_UNIX;
	out->receive_timeout = timeout_option(socket, SO_RCVTIMEO);
	out->send_timeout = timeout_option(socket, SO_SNDTIMEO);
	close(socket);
}

struct hc_descriptor hc_descriptor_of(pid_t tid, int fd)
{
	HC_FREE char *path = hc_format("/proc/%d/fd/%d", tid, fd);
	struct hc_descriptor descriptor = {0};
	struct statx status;

	// No file server is asked, since that could be the stopped process.
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		return descriptor;
	descriptor.kind = kind_of(&status);
	descriptor.blocks = blocks(tid, fd);
	if (descriptor.kind == HC_DESCRIPTOR_SOCKET && descriptor.blocks)
		read_options(tid, fd, &descriptor);
	return descriptor;
}
